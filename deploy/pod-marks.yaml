# Made from the chart by scripts/manifests.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: partywall-pod-marks
  labels:
    app.kubernetes.io/component: pod-marks
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
rules:
  # Annotations can be written through the status too, so the pod itself stays out of reach.
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: partywall-pod-marks
  labels:
    app.kubernetes.io/component: pod-marks
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: partywall-pod-marks}
subjects:
  - {kind: ServiceAccount, name: "partywall-aggregator", namespace: "partywall"}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: partywall-pod-marks
  labels:
    app.kubernetes.io/component: pod-marks
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: ["*"], operations: [UPDATE], resources: [pods, pods/status]}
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
    - {name: statuses, expression: "variables.sides.map(side, side.?status.orValue({}))"}
    - name: otherConditions
      expression: >-
        variables.statuses.map(side, side.?conditions.orValue([]).filter(c, c.type != 'partywall.io/IsolationBreached'))
  validations:
    - message: the aggregator may change only the annotation partywall.io/harm and the condition partywall.io/IsolationBreached of a pod
      reason: Forbidden
      expression: >-
        request.?subResource.orValue('') == 'status' &&
        variables.sides.all(side, side.metadata.all(k, k in ['annotations', 'managedFields', 'resourceVersion'] ||
          variables.sides[0].metadata[?k] == variables.sides[1].metadata[?k])) &&
        variables.annotations.all(side, side.all(k, k == 'partywall.io/harm' ||
          variables.annotations[0][?k] == variables.annotations[1][?k])) &&
        variables.statuses.all(side, side.all(k, k == 'conditions' || variables.statuses[0][?k] == variables.statuses[1][?k])) &&
        variables.otherConditions[0] == variables.otherConditions[1]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: partywall-pod-marks
  labels:
    app.kubernetes.io/component: pod-marks
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
spec:
  policyName: partywall-pod-marks
  validationActions: [Deny]
