{{- if .Values.admissionPolicies }}
{{- $name := include "partywall.name" . }}
{{- $isOurs := printf "request.userInfo.username == '%s'" (include "partywall.user" (list . "aggregator")) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "partywall.clusterMetadata" (list . "aggregator") | nindent 2 }}
spec:
  {{- include "partywall.nodePolicy" (list . "aggregator" "cleanup") | nindent 2 }}
    # It also removes a person's order, if that has an end.
    - message: the aggregator may write only the annotation partywall.io/directive
      reason: Forbidden
      expression: >-
        variables.annotations.all(side, side.all(k, k == 'partywall.io/directive' ||
          k in ['partywall.io/verdict', 'partywall.io/baselines'] && !(k in variables.annotations[1]) ||
          k in ['partywall.io/quarantine-order', 'partywall.io/pause-order', 'partywall.io/pause'] && !(k in variables.annotations[1]) &&
            variables.annotations[0][?(k.endsWith('-order') ? k : k + '-order')].orValue('').matches('[{,] *"until": *[0-9]') ||
          variables.annotations[0][?k] == variables.annotations[1][?k]))
    - message: the aggregator may remove marks, but not set them
      reason: Forbidden
      expression: >-
        variables.labels[1].all(k, variables.labels[0][?k] == variables.labels[1][?k]) &&
        variables.newTaints.all(t, t in variables.oldTaints) &&
        variables.newConditions.all(c, c in variables.oldConditions || c.type == 'ReplacementRequested')
    # RBAC has no right for one condition, so a made-up resource stands for it.
    - message: the aggregator may request a replacement only with remedies.replaceNode, and only of a quarantined node
      reason: Forbidden
      expression: >-
        variables.newConditions.all(c, c.type != 'ReplacementRequested' || c in variables.oldConditions ||
          c.status == 'True' &&
          variables.oldTaints.exists(t, t.key == variables.taintKey && t.effect == 'NoSchedule') &&
          authorizer.group('partywall.io').resource('replacements').check('create').allowed())
---
{{ include "partywall.policyBinding" (list . "aggregator") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "partywall.clusterMetadata" (list . "game-servers") | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [agones.dev], apiVersions: ["*"], operations: [UPDATE], resources: [gameservers]}
  matchConditions:
    - {name: is-ours, expression: {{ quote $isOurs }}}
  variables:
    - {name: sides, expression: "[dyn(oldObject), dyn(object)]"}
    - {name: labels, expression: "variables.sides.map(side, side.metadata.?labels.orValue({}))"}
  validations:
    - message: the aggregator may change only the label partywall.io/cause of a GameServer
      reason: Forbidden
      expression: >-
        variables.labels.all(side, side.all(k, k == 'partywall.io/cause' || variables.labels[0][?k] == variables.labels[1][?k])) &&
        ['spec', 'status'].all(k, variables.sides[0][?k] == variables.sides[1][?k]) &&
        ['annotations', 'finalizers', 'ownerReferences'].all(k, variables.sides[0].metadata[?k] == variables.sides[1].metadata[?k])
---
{{ include "partywall.policyBinding" (list . "game-servers") }}
---
# Whoever may create pods in a namespace could otherwise take over its nodes.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "partywall.clusterMetadata" (list . "placeholders") | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, DELETE], resources: [pods]}
  matchConditions:
    - {name: is-ours, expression: {{ quote $isOurs }}}
  variables:
    - {name: pod, expression: "dyn(request.operation == 'DELETE' ? oldObject : object)"}
    - {name: spec, expression: variables.pod.spec}
    - {name: container, expression: "variables.spec.containers[0]"}
    - {name: guard, expression: "variables.container.?securityContext.orValue({})"}
    - {name: podGuard, expression: "variables.spec.?securityContext.orValue({})"}
  validations:
    - message: the aggregator may create and delete only placeholders
      reason: Forbidden
      expression: >-
        variables.pod.metadata.name.startsWith('partywall-room-') &&
        'partywall.io/placeholder' in variables.pod.metadata.?labels.orValue({}) &&
        !('app.kubernetes.io/name' in variables.pod.metadata.labels)
    - message: a placeholder must idle, at the placeholders' priority
      reason: Forbidden
      expression: >-
        request.operation == 'DELETE' || size(variables.spec.containers) == 1 &&
        variables.container.?args[?0].orValue('') == 'idle' &&
        variables.spec.?priorityClassName.orValue('') == '{{ include "partywall.placeholderClass" . }}' &&
        variables.container.all(k, k in ['name', 'image', 'imagePullPolicy', 'args', 'resources', 'ports',
          'securityContext', 'terminationMessagePath', 'terminationMessagePolicy', 'livenessProbe', 'readinessProbe']) &&
        ['livenessProbe', 'readinessProbe'].all(k, !(k in variables.container) ||
          variables.container[k].?exec.?command.orValue([]) == ['/partywall', '--version'])
    # OpenShift fills in these three fields of a pod's security context.
    - message: a placeholder may have no token, no volume and no privilege
      reason: Forbidden
      expression: >-
        request.operation == 'DELETE' || !variables.spec.?automountServiceAccountToken.orValue(true) &&
        variables.spec.?serviceAccountName.orValue('default') == 'default' &&
        variables.spec.all(k, !(k in ['volumes', 'initContainers', 'nodeName', 'hostNetwork', 'hostPID', 'hostIPC'])) &&
        variables.podGuard.all(k, k in ['fsGroup', 'seLinuxOptions', 'seccompProfile']) &&
        variables.podGuard.?seLinuxOptions.orValue({}).all(k, k == 'level') &&
        variables.podGuard.?seccompProfile.?type.orValue('RuntimeDefault') == 'RuntimeDefault' &&
        variables.guard.all(k, k in ['runAsNonRoot', 'runAsUser', 'allowPrivilegeEscalation', 'readOnlyRootFilesystem', 'capabilities', 'seccompProfile']) &&
        variables.guard.?runAsNonRoot.orValue(false) &&
        !variables.guard.?allowPrivilegeEscalation.orValue(true) &&
        !variables.guard.?capabilities.?add.hasValue() &&
        variables.guard.?seccompProfile.?type.orValue('RuntimeDefault') == 'RuntimeDefault'
---
{{ include "partywall.policyBinding" (list . "placeholders") }}
{{- if .Values.pinPlaceholderImage }}
---
# The image is written out. An API server stops following a paramKind once its binding has been
# deleted, as by an uninstall (kubernetes/kubernetes#130887).
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "partywall.clusterMetadata" (list . "placeholder-image") | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  matchConditions:
    - {name: is-ours, expression: {{ quote $isOurs }}}
  validations:
    - message: a placeholder must idle in the aggregator's image
      reason: Forbidden
      expression: object.spec.containers[0].image == '{{ (include "partywall.image" . | fromYaml).image }}'
---
{{ include "partywall.policyBinding" (list . "placeholder-image") }}
{{- end }}
{{- end }}
