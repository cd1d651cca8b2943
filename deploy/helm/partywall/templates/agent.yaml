{{- $name := include "partywall.name" . }}
{{- $tls := ne .Values.tls.source "none" }}
{{- $mounts := dict }}
{{- if .Values.agent.hostMounts }}
{{- $mounts = dict "proc" "/proc" "sys" "/sys" }}
{{- $paths := list }}
{{- range (include "partywall.scopes" . | fromJson).all }}
{{- $paths = concat $paths ((.disks | default dict).mounts | default list) }}
{{- end }}
{{- range $at, $path := uniq $paths }}
{{- $_ := set $mounts (printf "mount-%d" $at) $path }}
{{- end }}
{{- if .Values.agent.nvmeLogs }}{{ $_ := set $mounts "dev" "/dev" }}{{ end }}
{{- end }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "partywall.metadata" (list . "agent") | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "partywall.selector" (list . "agent") | nindent 6 }}
  updateStrategy:
    # No surge: two agents on one node would each write their own episode.
    rollingUpdate: {maxUnavailable: {{ toJson .Values.agent.maxUnavailable }}}
  template:
    metadata:
      {{- include "partywall.podMetadata" (list . "agent") | nindent 6 }}
    spec:
      serviceAccountName: {{ include "partywall.account" (list . "agent") | quote }}
      automountServiceAccountToken: true
      priorityClassName: {{ include "partywall.priorityClass" . | quote }}
      {{- with .Values.agent.podSecurityContext }}
      securityContext: {{ toJson . }}
      {{- end }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      {{- include "partywall.pullSecrets" . | nindent 6 }}
      nodeSelector: {{ toJson .Values.agent.nodeSelector }}
      affinity:
        {{- include "partywall.agentAffinity" . | nindent 8 }}
      tolerations:
        # Only a running agent can take its taint off.
        - {key: status-taint.cluster-autoscaler.kubernetes.io/partywall, operator: Exists}
        {{- with dig "tolerations" (list (dict "operator" "Exists")) .Values.agent }}{{ toYaml . | nindent 8 }}{{ end }}
      containers:
        - name: agent
          {{- include "partywall.image" . | nindent 10 }}
          args:
            - agent
            - --config=/etc/partywall/config.yaml
            - --log-format=json
            - --aggregator-service={{ $name }}-aggregator
            {{- if $mounts }}
            - --host-root=/host
            {{- end }}
            {{- if $tls }}
            - --tls-server-name={{ include "partywall.serverNames" . | splitList " " | first }}
            {{- else }}
            - --plaintext
            {{- end }}
            {{- with .Values.agent.extraArgs }}{{ toYaml . | nindent 12 }}{{ end }}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            {{- with .Values.agent.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: http, containerPort: 9740}
          livenessProbe:
            # A starved node is when the agent is needed most, so be patient.
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 10
          resources: {{ toJson .Values.agent.resources }}
          securityContext:
            {{- include "partywall.securityContext" (list . "agent") | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/partywall, readOnly: true}
            {{- if $tls }}
            - {name: ca, mountPath: /var/run/partywall/ca, readOnly: true}
            - {name: token, mountPath: /var/run/partywall/token, readOnly: true}
            {{- end }}
            {{- range $volume, $path := $mounts }}
            - {name: {{ $volume }}, mountPath: {{ print "/host" $path | quote }}, readOnly: true, recursiveReadOnly: IfPossible}
            {{- end }}
            {{- with .Values.agent.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - {name: config, configMap: {name: {{ $name }}}}
        {{- if $tls }}
        - {name: ca, configMap: {name: {{ include "partywall.tlsConfigMap" . }}}}
        - name: token
          projected:
            sources:
              - serviceAccountToken: {audience: partywall, expirationSeconds: 3600, path: token}
        {{- end }}
        {{- range $volume, $path := $mounts }}
        - {name: {{ $volume }}, hostPath: {path: {{ quote $path }}}}
        {{- end }}
        {{- with .Values.agent.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
