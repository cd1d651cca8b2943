apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "partywall.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "partywall.labels" (list . "config") | nindent 4 }}
data:
  config.yaml: |
    {{- include "partywall.config" . | nindent 4 }}
