# Only for pools with makeRoom. It lets the aggregator create pods in its own namespace.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: partywall-placeholder
# Cluster Autoscaler adds no node for anything lower.
value: -10
preemptionPolicy: Never
description: Holds room for a pod that partywall is about to move.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: partywall-placeholders
  namespace: partywall
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: partywall-placeholders
  namespace: partywall
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: partywall-placeholders}
subjects:
  - {kind: ServiceAccount, name: partywall-aggregator, namespace: partywall}
