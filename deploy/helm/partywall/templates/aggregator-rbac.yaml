{{- $acts := ne .Values.config.mode "observe" }}
{{- $selfSigned := eq .Values.tls.source "self-signed" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "partywall.metadata" (list . "aggregator") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "partywall.clusterMetadata" (list . "aggregator") | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  # To remove the condition of a dead agent.
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  - apiGroups: [""]
    resources: [namespaces, persistentvolumeclaims, persistentvolumes, pods, replicationcontrollers]
    verbs: [list, watch]
  - {apiGroups: [apps], resources: [replicasets, statefulsets], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes], verbs: [list, watch]}
  - {apiGroups: [agones.dev], resources: [fleets, gameservers, gameserversets], verbs: [list, watch]}
  {{- if $acts }}
  # For the label that steers allocations away from a breached node.
  - {apiGroups: [agones.dev], resources: [gameservers], verbs: [patch]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
  {{- end }}
  {{- if ne .Values.tls.source "none" }}
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "partywall.clusterMetadata" (list . "aggregator") | nindent 2 }}
{{ include "partywall.binding" (list . "aggregator" "ClusterRole" "aggregator") }}
{{- if or $acts $selfSigned }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "partywall.metadata" (list . "aggregator") | nindent 2 }}
rules:
  {{- if $acts }}
  # The right to create cannot be confined to a name.
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [partywall-ledger], verbs: [list, watch, update]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [partywall-aggregator], verbs: [get, update]}
  {{- end }}
  {{- if $selfSigned }}
  - {apiGroups: [""], resources: [configmaps, secrets], resourceNames: [{{ include "partywall.tlsSecret" . }}], verbs: [get, update]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "partywall.metadata" (list . "aggregator") | nindent 2 }}
{{ include "partywall.binding" (list . "aggregator" "Role" "aggregator") }}
{{- end }}
