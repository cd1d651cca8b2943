{{- $name := include "partywall.name" . }}
{{- $source := .Values.tls.source }}
{{- $pool := .Values.aggregator.systemPool | default dict }}
{{- $tolerations := .Values.aggregator.tolerations | default list }}
{{- $affinity := .Values.aggregator.affinity | default dict | deepCopy }}
{{- if $pool.key }}
{{- $tolerations = append $tolerations (dict "key" $pool.key "value" (toString $pool.value)) }}
{{- $isInPool := dict "key" $pool.key "operator" "In" "values" (list (toString $pool.value)) }}
{{- $preference := dict "weight" 100 "preference" (dict "matchExpressions" (list $isInPool)) }}
{{- $_ := merge $affinity (dict "nodeAffinity" (dict "preferredDuringSchedulingIgnoredDuringExecution" (list $preference))) }}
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
      serviceAccountName: {{ include "partywall.account" (list . "aggregator") | quote }}
      automountServiceAccountToken: true
      priorityClassName: {{ include "partywall.priorityClass" . | quote }}
      {{- with .Values.aggregator.podSecurityContext }}
      securityContext: {{ toJson . }}
      {{- end }}
      enableServiceLinks: false
      {{- include "partywall.pullSecrets" . | nindent 6 }}
      nodeSelector: {{ toJson .Values.aggregator.nodeSelector }}
      tolerations: {{ toJson $tolerations }}
      {{- with $affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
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
            {{- else }}
            - --tls-secret={{ include "partywall.tlsSecret" . }}
            - --tls-config-map={{ include "partywall.tlsConfigMap" . }}
            {{- end }}
            {{- with .Values.aggregator.extraArgs }}{{ toYaml . | nindent 12 }}{{ end }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            {{- with .Values.aggregator.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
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
            {{- include "partywall.securityContext" (list . "aggregator") | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/partywall, readOnly: true}
            {{- if include "partywall.urls" . }}
            - {name: notify-urls, mountPath: /var/run/partywall/notify, readOnly: true}
            {{- end }}
            {{- with .Values.aggregator.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - {name: config, configMap: {name: {{ $name }}{{ if .Values.config.notify }}-aggregator{{ end }}}}
        {{- if include "partywall.urls" . }}
        - {name: notify-urls, secret: {secretName: {{ $name }}-notify}}
        {{- end }}
        {{- with .Values.aggregator.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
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
