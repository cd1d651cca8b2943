# Made from the chart by scripts/manifests.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: partywall-replace-node
  labels:
    app.kubernetes.io/component: replace-node
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
rules:
  - {apiGroups: [karpenter.sh], resources: [nodeclaims], verbs: [list, watch]}
  - {apiGroups: [remediation.medik8s.io], resources: [nodehealthchecks], verbs: [list, watch]}
  - {apiGroups: [karpenter.sh], resources: [nodeclaims], verbs: [get, patch]}
  # With this, the aggregator's admission policy lets it set the condition ReplacementRequested.
  - {apiGroups: [partywall.io], resources: [replacements], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: partywall-replace-node
  labels:
    app.kubernetes.io/component: replace-node
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: partywall-replace-node}
subjects:
  - {kind: ServiceAccount, name: "partywall-aggregator", namespace: "partywall"}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: partywall-replace-node
  labels:
    app.kubernetes.io/component: replace-node
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: ["karpenter.sh"], apiVersions: ["*"], operations: [UPDATE], resources: [nodeclaims]}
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
    - {name: hashes, expression: "variables.annotations.map(side, side[?'karpenter.sh/nodepool-hash'].orValue(''))"}
    - {name: saved, expression: "variables.annotations.map(side, side[?'partywall.io/nodepool-hash'])"}
  validations:
    - message: partywall may only make a NodeClaim drift, and take that back
      reason: Forbidden
      expression: >-
        variables.keepsMetadata && variables.specs[0] == variables.specs[1] &&
        variables.annotations.all(side, side.all(k, k in ['karpenter.sh/nodepool-hash', 'partywall.io/nodepool-hash'] ||
          variables.annotations[0][?k] == variables.annotations[1][?k])) &&
        (variables.saved[1].hasValue()
          ? !variables.saved[0].hasValue() && variables.hashes[1] == 'partywall' && variables.saved[1].value() == variables.hashes[0]
          : variables.hashes[1] in [variables.hashes[0], variables.saved[0].orValue(variables.hashes[0])])
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: partywall-replace-node
  labels:
    app.kubernetes.io/component: replace-node
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
spec:
  policyName: partywall-replace-node
  validationActions: [Deny]
