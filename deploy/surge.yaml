# Made from the chart by scripts/manifests.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: partywall-surge
  labels:
    app.kubernetes.io/component: surge
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
rules:
  - {apiGroups: [apps], resources: [deployments], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: partywall-surge
  labels:
    app.kubernetes.io/component: surge
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: partywall-surge}
subjects:
  - {kind: ServiceAccount, name: "partywall-aggregator", namespace: "partywall"}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: partywall-surge
  labels:
    app.kubernetes.io/component: surge
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: ["apps"], apiVersions: ["*"], operations: [UPDATE], resources: [deployments]}
  matchConditions:
    - name: is-ours
      expression: request.userInfo.username in ['system:serviceaccount:partywall:partywall-aggregator', 'system:serviceaccount:partywall:partywall-cleanup']
  variables:
    - {name: sides, expression: "[dyn(oldObject), dyn(object)]"}
    - {name: specs, expression: "variables.sides.map(side, side.spec)"}
    - {name: annotations, expression: "variables.sides.map(side, side.metadata.?annotations.orValue({}))"}
    - name: keepsMetadata
      expression: >-
        ['labels', 'finalizers', 'ownerReferences'].all(k, variables.sides[0].metadata[?k] == variables.sides[1].metadata[?k])
    - {name: templates, expression: "variables.specs.map(spec, spec.template)"}
    - {name: marks, expression: "variables.templates.map(it, it.?metadata.?annotations.orValue({}))"}
  validations:
    - message: the aggregator may change only the annotation partywall.io/surge on a Deployment's template
      reason: Forbidden
      expression: >-
        variables.keepsMetadata && variables.annotations[0] == variables.annotations[1] &&
        variables.specs.all(side, side.all(k, k == 'template' || variables.specs[0][?k] == variables.specs[1][?k])) &&
        variables.templates[0].spec == variables.templates[1].spec &&
        variables.templates.all(side, side.metadata.all(k, k == 'annotations' ||
          variables.templates[0].metadata[?k] == variables.templates[1].metadata[?k])) &&
        variables.marks.all(side, side.all(k, k == 'partywall.io/surge' || variables.marks[0][?k] == variables.marks[1][?k]))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: partywall-surge
  labels:
    app.kubernetes.io/component: surge
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
spec:
  policyName: partywall-surge
  validationActions: [Deny]
