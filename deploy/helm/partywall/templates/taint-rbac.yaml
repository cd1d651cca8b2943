{{- if ne .Values.config.mode "observe" }}
# The rights of mode taint, which mode rebalance needs too.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "partywall.clusterMetadata" (list . "marks") | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [nodes, nodes/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "partywall.clusterMetadata" (list . "marks") | nindent 2 }}
{{ include "partywall.binding" (list . "marks" "ClusterRole" "agent") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "partywall.clusterMetadata" (list . "node-events") | nindent 2 }}
  # Where Events about Nodes live.
  namespace: default
rules:
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "partywall.clusterMetadata" (list . "node-events") | nindent 2 }}
  namespace: default
{{ include "partywall.binding" (list . "node-events" "Role" "agent") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "partywall.clusterMetadata" (list . "directives") | nindent 2 }}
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
  {{- include "partywall.clusterMetadata" (list . "directives") | nindent 2 }}
{{ include "partywall.binding" (list . "directives" "ClusterRole" "aggregator") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "partywall.metadata" (list . "leader") | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [partywall-ledger], verbs: [list, watch, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "partywall.metadata" (list . "leader") | nindent 2 }}
{{ include "partywall.binding" (list . "leader" "Role" "aggregator") }}
{{- end }}
