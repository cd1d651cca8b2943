{{- if eq .Values.config.mode "rebalance" }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "partywall.clusterMetadata" (list . "rebalance") | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [agones.dev], resources: [gameservers], verbs: [delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "partywall.clusterMetadata" (list . "rebalance") | nindent 2 }}
{{ include "partywall.binding" (list . "rebalance" "ClusterRole" "aggregator") }}
{{- end }}
