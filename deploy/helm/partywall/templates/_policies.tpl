{{/* What the two policies on Nodes share. It takes a list of the root and the components to confine. */}}
{{- define "partywall.nodePolicy" -}}
{{- $root := index . 0 -}}
failurePolicy: Fail
matchConstraints:
  resourceRules:
    # Labels can be written through the status too.
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes, nodes/status]}
matchConditions:
  - name: is-ours
    expression: request.userInfo.username in [{{ range $at, $component := rest . }}{{ if $at }}, {{ end }}'{{ include "partywall.user" (list $root $component) }}'{{ end }}]
variables:
  - {name: taintKey, expression: "'status-taint.cluster-autoscaler.kubernetes.io/partywall'"}
  - {name: labelKeys, expression: "['partywall.io/isolation', 'partywall.io/cause', 'partywall.io/local-ssd']"}
  - {name: conditionTypes, expression: "['IsolationBreached'{{ if has "aggregator" (rest .) }}, 'ReplacementRequested'{{ end }}]"}
  - {name: labels, expression: "[oldObject.metadata.?labels.orValue({}), object.metadata.?labels.orValue({})]"}
  - {name: annotations, expression: "[oldObject.metadata.?annotations.orValue({}), object.metadata.?annotations.orValue({})]"}
  - {name: oldTaints, expression: "oldObject.spec.?taints.orValue([])"}
  - {name: newTaints, expression: "object.spec.?taints.orValue([])"}
  - {name: oldConditions, expression: "oldObject.status.?conditions.orValue([])"}
  - {name: newConditions, expression: "object.status.?conditions.orValue([])"}
validations:
  - message: partywall may change only its own labels
    reason: Forbidden
    expression: >-
      variables.labels.all(side, side.all(k, k in variables.labelKeys || variables.labels[0][?k] == variables.labels[1][?k]))
  - message: partywall may change only its own taint
    reason: Forbidden
    expression: variables.newTaints.filter(t, t.key != variables.taintKey) == variables.oldTaints.filter(t, t.key != variables.taintKey)
  - message: partywall may change only its own condition
    reason: Forbidden
    expression: >-
      variables.newConditions.filter(c, !(c.type in variables.conditionTypes)) ==
      variables.oldConditions.filter(c, !(c.type in variables.conditionTypes))
  - message: partywall may change no other field of a Node
    reason: Forbidden
    expression: >-
      [[dyn(object.spec), dyn(oldObject.spec)], [dyn(object.status), dyn(oldObject.status)]]
      .all(p, p.all(side, side.all(k, k in ['taints', 'conditions'] || p[0][?k] == p[1][?k]))) &&
      dyn(object.metadata).?finalizers == dyn(oldObject.metadata).?finalizers &&
      dyn(object.metadata).?ownerReferences == dyn(oldObject.metadata).?ownerReferences
{{- end }}

{{/* It takes a list of the root and a component. */}}
{{- define "partywall.policyBinding" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "partywall.clusterMetadata" . | nindent 2 }}
spec:
  policyName: {{ include "partywall.name" (index . 0) }}-{{ index . 1 }}
  validationActions: [Deny]
{{- end }}

{{/* What the policies on remedies share. It takes a list of the root, a name, a group and resources. */}}
{{- define "partywall.remedyPolicy" -}}
{{- $root := index . 0 -}}
{{ include "partywall.policyBinding" . }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "partywall.clusterMetadata" . | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [{{ index . 2 | quote }}], apiVersions: ["*"], operations: [UPDATE], resources: [{{ index . 3 }}]}
  matchConditions:
    - name: is-ours
      expression: request.userInfo.username in ['{{ include "partywall.user" (list $root "aggregator") }}', '{{ include "partywall.user" (list $root "cleanup") }}']
  variables:
    - {name: sides, expression: "[dyn(oldObject), dyn(object)]"}
    - {name: specs, expression: "variables.sides.map(side, side.spec)"}
    - {name: annotations, expression: "variables.sides.map(side, side.metadata.?annotations.orValue({}))"}
    - name: keepsMetadata
      expression: >-
        ['labels', 'finalizers', 'ownerReferences'].all(k, variables.sides[0].metadata[?k] == variables.sides[1].metadata[?k])
{{- end }}

{{/* It takes a list of the root and a name, and binds the ClusterRole of that name to the aggregator. */}}
{{- define "partywall.remedyBinding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "partywall.clusterMetadata" . | nindent 2 }}
{{ include "partywall.binding" (list (index . 0) (index . 1) "ClusterRole" "aggregator") }}
{{- end }}
