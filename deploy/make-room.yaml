# Made from the chart by scripts/manifests.
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: partywall-placeholder
  labels:
    app.kubernetes.io/component: placeholders
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
# Cluster Autoscaler adds no node for anything lower.
value: -10
preemptionPolicy: Never
description: Holds room for a pod that partywall is about to move.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: partywall-placeholders
  labels:
    app.kubernetes.io/component: placeholders
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
  namespace: "partywall"
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: partywall-placeholders
  labels:
    app.kubernetes.io/component: placeholders
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
  namespace: "partywall"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: partywall-placeholders}
subjects:
  - {kind: ServiceAccount, name: "partywall-aggregator", namespace: "partywall"}
