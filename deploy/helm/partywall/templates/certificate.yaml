{{- $name := include "partywall.name" . }}
{{- if ne .Values.tls.source "none" }}
# The aggregator publishes its certificate here for the agents. No pod mounts the Secret, since a
# kubelet may read all of a Secret that a pod of its node mounts.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "partywall.tlsConfigMap" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "partywall.labels" (list . "certificate") | nindent 4 }}
{{- end }}
{{- if eq .Values.tls.source "self-signed" }}
---
# The aggregator fills it. So the chart renders the same each time, and holds no key.
apiVersion: v1
kind: Secret
metadata:
  {{- include "partywall.metadata" (list . "self-signed") | nindent 2 }}
{{- else if eq .Values.tls.source "cert-manager" }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "partywall.metadata" (list . "tls") | nindent 2 }}
spec:
  secretName: {{ $name }}-tls
  dnsNames: {{ include "partywall.serverNames" . | splitList " " | toJson }}
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  usages: [digital signature, server auth]
  issuerRef: {{ .Values.tls.issuerRef | default (dict "name" (print $name "-ca")) | toJson }}
{{- if not .Values.tls.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "partywall.metadata" (list . "root") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "partywall.metadata" (list . "ca") | nindent 2 }}
spec:
  isCA: true
  commonName: {{ $name }}-ca
  secretName: {{ $name }}-ca
  duration: 87600h
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {name: {{ $name }}-root}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "partywall.metadata" (list . "ca") | nindent 2 }}
spec:
  ca: {secretName: {{ $name }}-ca}
{{- end }}
{{- end }}
