# Bind this to whoever may call QueryService.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "partywall.clusterMetadata" (list . "consumer") | nindent 2 }}
rules:
  - {apiGroups: [partywall.io], resources: [reports], verbs: [get, list, watch]}
