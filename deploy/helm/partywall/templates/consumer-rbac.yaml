{{- $name := include "partywall.name" . }}
# Bind this to whoever may call QueryService.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "partywall.clusterMetadata" (list . "consumer") | nindent 2 }}
rules:
  - {apiGroups: [partywall.io], resources: [reports], verbs: [get, list, watch]}
---
# The command line calls as this account, so that a person's own credentials never go to a pod.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "partywall.metadata" (list . "consumer") | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "partywall.clusterMetadata" (list . "consumer") | nindent 2 }}
{{ include "partywall.binding" (list . "consumer" "ClusterRole" "consumer") }}
---
# Bind this to people who may use `partywall status` and the status page.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "partywall.metadata" (list . "operator") | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list]}
  - {apiGroups: [""], resources: [pods/portforward], verbs: [get, create]}
  - {apiGroups: [""], resources: [serviceaccounts/token], resourceNames: [{{ $name }}-consumer], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ include "partywall.tlsConfigMap" . }}], verbs: [get]}
