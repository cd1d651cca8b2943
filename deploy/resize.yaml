# Made from the chart by scripts/manifests.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: partywall-resize
  labels:
    app.kubernetes.io/component: resize
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
rules:
  - {apiGroups: [""], resources: [pods/resize], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: partywall-resize
  labels:
    app.kubernetes.io/component: resize
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: partywall-resize}
subjects:
  - {kind: ServiceAccount, name: "partywall-aggregator", namespace: "partywall"}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: partywall-resize
  labels:
    app.kubernetes.io/component: resize
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: ["*"], operations: [UPDATE], resources: [pods, pods/resize]}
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
    - name: changed
      expression: >-
        variables.specs[1].containers.filter(new, !(new in variables.specs[0].containers)).map(new,
          variables.specs[0].containers.filter(old, old.name == new.name) + [new])
  validations:
    - message: the aggregator may change only the CPU request of one container of a pod
      reason: Forbidden
      expression: >-
        request.?subResource.orValue('') == 'resize' &&
        variables.keepsMetadata && variables.annotations[0] == variables.annotations[1] &&
        variables.specs.all(side, side.all(k, k == 'containers' || variables.specs[0][?k] == variables.specs[1][?k])) &&
        size(variables.changed) == 1 && variables.changed.all(pair, size(pair) == 2 &&
          pair.all(side, side.all(k, k == 'resources' || pair[0][?k] == pair[1][?k])) &&
          ['limits', 'claims'].all(k, pair[0].resources[?k] == pair[1].resources[?k]) &&
          pair.all(side, side.resources.?requests.orValue({}).all(k, k == 'cpu' ||
            pair[0].resources.?requests[?k] == pair[1].resources.?requests[?k])))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: partywall-resize
  labels:
    app.kubernetes.io/component: resize
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
spec:
  policyName: partywall-resize
  validationActions: [Deny]
