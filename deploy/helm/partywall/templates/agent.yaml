{{- $name := include "partywall.name" . }}
{{- $tls := ne .Values.tls.source "none" }}
{{- $mounts := dict }}
{{- if .Values.agent.hostMounts }}
{{- $mounts = dict "proc" "/proc" "sys" "/sys" }}
{{- range $at, $path := (.Values.config.disks | default dict).mounts }}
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
      serviceAccountName: {{ $name }}-agent
      priorityClassName: {{ $name }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      {{- include "partywall.pullSecrets" . | nindent 6 }}
      nodeSelector: {{ toJson .Values.agent.nodeSelector }}
      # Its own taint among them: only a running agent can take that off.
      tolerations:
        - operator: Exists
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
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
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
            {{- if .Values.agent.nvmeLogs }}
            privileged: true
            runAsUser: 0
            readOnlyRootFilesystem: true
            {{- else }}
            # An id of its own: through the host's /proc it could read the files of any pod that shared it.
            {{- include "partywall.securityContext" (int .Values.agent.userId) | nindent 12 }}
            {{- end }}
          volumeMounts:
            - {name: config, mountPath: /etc/partywall, readOnly: true}
            {{- if $tls }}
            - {name: ca, mountPath: /var/run/partywall/ca, readOnly: true}
            - {name: token, mountPath: /var/run/partywall/token, readOnly: true}
            {{- end }}
            {{- range $volume, $path := $mounts }}
            - {name: {{ $volume }}, mountPath: {{ print "/host" $path | quote }}, readOnly: true, recursiveReadOnly: IfPossible}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ $name }}}}
        {{- if $tls }}
        - name: ca
          {{- if eq .Values.tls.source "self-signed" }}
          configMap: {name: {{ include "partywall.tlsSecret" . }}}
          {{- else }}
          # Optional, so that an agent marks its node while there is no certificate.
          secret: {secretName: {{ include "partywall.tlsSecret" . }}, optional: true, items: [{key: ca.crt, path: ca.crt}]}
          {{- end }}
        - name: token
          projected:
            sources:
              - serviceAccountToken: {audience: partywall, expirationSeconds: 3600, path: token}
        {{- end }}
        {{- range $volume, $path := $mounts }}
        - {name: {{ $volume }}, hostPath: {path: {{ quote $path }}}}
        {{- end }}
