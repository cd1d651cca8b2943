{{- $marks := ne .Values.config.mode "observe" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "partywall.metadata" (list . "agent") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "partywall.clusterMetadata" (list . "agent") | nindent 2 }}
rules:
  # In mode observe it patches only to remove marks from before.
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  - {apiGroups: [partywall.io], resources: [reports], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "partywall.clusterMetadata" (list . "agent") | nindent 2 }}
{{ include "partywall.binding" (list . "agent" "ClusterRole" "agent") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "partywall.metadata" (list . "agent") | nindent 2 }}
rules:
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "partywall.metadata" (list . "agent") | nindent 2 }}
{{ include "partywall.binding" (list . "agent" "Role" "agent") }}
{{- if $marks }}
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
{{- end }}
