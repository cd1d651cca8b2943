{{- $name := include "partywall.name" . }}
{{- $source := .Values.tls.source }}
{{- $mountsTls := has $source (list "secret" "cert-manager") }}
{{- $pool := .Values.aggregator.systemPool | default dict }}
{{- $tolerations := .Values.aggregator.tolerations | default list }}
{{- if $pool.key }}
{{- $tolerations = append $tolerations (dict "key" $pool.key "value" (toString $pool.value)) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "partywall.metadata" (list . "aggregator") | nindent 2 }}
spec:
  replicas: {{ .Values.aggregator.replicas }}
  selector:
    matchLabels:
      {{- include "partywall.selector" (list . "aggregator") | nindent 6 }}
  template:
    metadata:
      {{- include "partywall.podMetadata" (list . "aggregator") | nindent 6 }}
    spec:
      serviceAccountName: {{ $name }}-aggregator
      priorityClassName: {{ $name }}
      enableServiceLinks: false
      {{- include "partywall.pullSecrets" . | nindent 6 }}
      nodeSelector: {{ toJson .Values.aggregator.nodeSelector }}
      tolerations: {{ toJson $tolerations }}
      {{- if $pool.key }}
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference:
                matchExpressions:
                  - {key: {{ quote $pool.key }}, operator: In, values: [{{ quote $pool.value }}]}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "partywall.selector" (list . "aggregator") | nindent 14 }}
      containers:
        - name: aggregator
          {{- include "partywall.image" . | nindent 10 }}
          args:
            - aggregator
            - --config=/etc/partywall/config.yaml
            - --log-format=json
            {{- if .Values.aggregator.openPage }}
            - --open-page
            {{- end }}
            {{- if eq $source "none" }}
            - --plaintext
            {{- else if eq $source "self-signed" }}
            - --self-signed={{ include "partywall.tlsSecret" . }}
            {{- range include "partywall.serverNames" . | splitList " " }}
            - --tls-name={{ . }}
            {{- end }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          ports:
            - {name: http, containerPort: 9741}
            - {name: grpc, containerPort: 9742}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 10
            periodSeconds: 5
          resources: {{ toJson .Values.aggregator.resources }}
          securityContext:
            {{- include "partywall.securityContext" 65532 | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/partywall, readOnly: true}
            {{- if $mountsTls }}
            - {name: tls, mountPath: /var/run/partywall/tls, readOnly: true}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ $name }}}}
        {{- if $mountsTls }}
        - {name: tls, secret: {secretName: {{ include "partywall.tlsSecret" . }}}}
        {{- end }}
{{- if gt (int .Values.aggregator.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "partywall.metadata" (list . "aggregator") | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "partywall.selector" (list . "aggregator") | nindent 6 }}
{{- end }}
