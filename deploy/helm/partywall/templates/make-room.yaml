{{- $makesRoom := false }}
{{- range .Values.config.pools }}{{ if and . .makeRoom }}{{ $makesRoom = true }}{{ end }}{{ end }}
{{- if and $makesRoom (eq .Values.config.mode "rebalance") }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "partywall.metadata" (list . "placeholders") | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "partywall.metadata" (list . "placeholders") | nindent 2 }}
{{ include "partywall.binding" (list . "placeholders" "Role" "aggregator") }}
{{- if eq (include "partywall.placeholderClass" .) "partywall-placeholder" }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: partywall-placeholder
  labels:
    {{- include "partywall.labels" (list . "placeholders") | nindent 4 }}
# Cluster Autoscaler adds no node for anything lower.
value: -10
preemptionPolicy: Never
description: Holds room for a pod that partywall is about to move.
{{- end }}
{{- end }}
