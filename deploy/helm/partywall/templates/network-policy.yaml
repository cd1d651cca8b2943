{{- with .Values.networkPolicy }}
{{- if .enabled }}
# Ingress only: where the API server is differs between clusters.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "partywall.metadata" (list $ "aggregator") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "partywall.selector" (list $ "aggregator") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 9742}]
      from:
        - podSelector:
            matchLabels:
              {{- include "partywall.selector" (list $ "agent") | nindent 14 }}
        {{- with .consumersFrom }}{{ toYaml . | nindent 8 }}{{ end }}
    {{- with .metricsFrom }}
    - {ports: [{port: 9741}], from: {{ toJson . }}}
    {{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "partywall.metadata" (list $ "agent") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "partywall.selector" (list $ "agent") | nindent 6 }}
  policyTypes: [Ingress]
  {{- with .metricsFrom }}
  ingress:
    - {ports: [{port: 9740}], from: {{ toJson . }}}
  {{- end }}
{{- end }}
{{- end }}
