# Bind these two, and the operator's role, to people who may give orders.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "partywall.clusterMetadata" (list . "orders") | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
  # RBAC has no right for one annotation, so a made-up resource tells the policy whom to confine.
  - {apiGroups: [partywall.io], resources: [orders], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "partywall.metadata" (list . "freezes") | nindent 2 }}
rules:
  # The right to create cannot be confined to a name.
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [partywall-freeze], verbs: [get, patch]}
{{- if .Values.admissionPolicies }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "partywall.clusterMetadata" (list . "orders") | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
  matchConditions:
    # Whoever may update Nodes has that from another role.
    - name: has-only-our-role
      expression: >-
        authorizer.group('partywall.io').resource('orders').check('create').allowed() &&
        !authorizer.requestResource.check('update').allowed()
  variables:
    - {name: sides, expression: "[dyn(oldObject), dyn(object)]"}
    - {name: annotations, expression: "variables.sides.map(side, side.metadata.?annotations.orValue({}))"}
    - name: keys
      expression: "['quarantine-order', 'pause-order', 'pause', 'retry', 'rebaseline'].map(it, 'partywall.io/' + it)"
  validations:
    - message: the role for orders may change only the annotations of partywall's orders
      reason: Forbidden
      expression: >-
        variables.sides[0].spec == variables.sides[1].spec &&
        ['labels', 'finalizers', 'ownerReferences'].all(k, variables.sides[0].metadata[?k] == variables.sides[1].metadata[?k]) &&
        variables.annotations.all(side, side.all(k, k in variables.keys || variables.annotations[0][?k] == variables.annotations[1][?k]))
---
{{ include "partywall.policyBinding" (list . "orders") }}
{{- end }}
