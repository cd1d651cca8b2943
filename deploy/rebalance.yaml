# Made from the chart by scripts/manifests.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: partywall-rebalance
  labels:
    app.kubernetes.io/component: rebalance
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [agones.dev], resources: [gameservers], verbs: [delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: partywall-rebalance
  labels:
    app.kubernetes.io/component: rebalance
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: partywall-rebalance}
subjects:
  - {kind: ServiceAccount, name: "partywall-aggregator", namespace: "partywall"}
