# Made from the chart by scripts/manifests.
---
# The rights of mode taint, which mode rebalance needs too.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: partywall-marks
  labels:
    app.kubernetes.io/component: marks
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
rules:
  - {apiGroups: [""], resources: [nodes, nodes/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: partywall-directives
  labels:
    app.kubernetes.io/component: directives
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
rules:
  # The status, to remove the condition of a dead agent.
  - {apiGroups: [""], resources: [nodes, nodes/status], verbs: [patch]}
  # For the label that steers allocations away from a breached node.
  - {apiGroups: [agones.dev], resources: [gameservers], verbs: [patch]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: partywall-marks
  labels:
    app.kubernetes.io/component: marks
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: partywall-marks}
subjects:
  - {kind: ServiceAccount, name: "partywall-agent", namespace: "partywall"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: partywall-directives
  labels:
    app.kubernetes.io/component: directives
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: partywall-directives}
subjects:
  - {kind: ServiceAccount, name: "partywall-aggregator", namespace: "partywall"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: partywall-node-events
  labels:
    app.kubernetes.io/component: node-events
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
  # Where Events about Nodes live.
  namespace: default
rules:
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: partywall-leader
  labels:
    app.kubernetes.io/component: leader
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
  namespace: "partywall"
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [partywall-ledger], verbs: [list, watch, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: partywall-node-events
  labels:
    app.kubernetes.io/component: node-events
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: partywall-node-events}
subjects:
  - {kind: ServiceAccount, name: "partywall-agent", namespace: "partywall"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: partywall-leader
  labels:
    app.kubernetes.io/component: leader
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
  namespace: "partywall"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: partywall-leader}
subjects:
  - {kind: ServiceAccount, name: "partywall-aggregator", namespace: "partywall"}
