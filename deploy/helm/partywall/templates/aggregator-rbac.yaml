{{- $source := .Values.tls.source }}
{{ include "partywall.serviceAccount" (list . "aggregator") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "partywall.clusterMetadata" (list . "aggregator") | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - apiGroups: [""]
    resources: [namespaces, persistentvolumeclaims, persistentvolumes, pods, replicationcontrollers]
    verbs: [list, watch]
  - {apiGroups: [apps], resources: [replicasets, statefulsets], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes], verbs: [list, watch]}
  - {apiGroups: [agones.dev], resources: [fleets, gameservers, gameserversets], verbs: [list, watch]}
  {{- if ne $source "none" }}
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "partywall.clusterMetadata" (list . "aggregator") | nindent 2 }}
{{ include "partywall.binding" (list . "aggregator" "ClusterRole" "aggregator") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "partywall.metadata" (list . "aggregator") | nindent 2 }}
rules:
  # Its own records. The right to create cannot be confined to a name.
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [partywall-history, partywall-exposures, partywall-notices], verbs: [list, watch, update]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [partywall-freeze], verbs: [list, watch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [partywall-aggregator], verbs: [get, update]}
  {{- if ne $source "none" }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ include "partywall.tlsSecret" . | quote }}]
    verbs: [get{{ if eq $source "self-signed" }}, update{{ end }}]
  - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ include "partywall.tlsConfigMap" . }}], verbs: [get, update]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "partywall.metadata" (list . "aggregator") | nindent 2 }}
{{ include "partywall.binding" (list . "aggregator" "Role" "aggregator") }}
