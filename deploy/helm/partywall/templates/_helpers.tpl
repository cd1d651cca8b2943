{{- define "partywall.name" -}}
{{- $name := ternary .Release.Name (printf "%s-partywall" .Release.Name) (contains "partywall" .Release.Name) -}}
{{- $name | trunc 48 | trimSuffix "-" -}}
{{- end }}

{{/* The rest take a list of the root and a component. The binary finds our pods by these labels. */}}
{{- define "partywall.selector" -}}
app.kubernetes.io/name: partywall
app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{- define "partywall.labels" -}}
{{- $root := index . 0 -}}
{{ include "partywall.selector" . }}
app.kubernetes.io/instance: {{ $root.Release.Name | quote }}
app.kubernetes.io/managed-by: {{ $root.Release.Service }}
helm.sh/chart: {{ printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "partywall.clusterMetadata" -}}
name: {{ include "partywall.name" (index . 0) }}-{{ index . 1 }}
labels:
  {{- include "partywall.labels" . | nindent 2 }}
{{- end }}

{{- define "partywall.metadata" -}}
{{ include "partywall.clusterMetadata" . }}
namespace: {{ (index . 0).Release.Namespace | quote }}
{{- end }}

{{/* With the kind of role and the component whose account gets it. */}}
{{- define "partywall.binding" -}}
{{- $name := include "partywall.name" (index . 0) -}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ index . 2 }}, name: {{ $name }}-{{ index . 1 }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}-{{ index . 3 }}, namespace: {{ (index . 0).Release.Namespace | quote }}}
{{- end }}

{{- define "partywall.image" -}}
{{- $tag := .Values.image.tag | default .Chart.AppVersion -}}
{{- /* A values file gives a number as a float, which would print with an exponent. */ -}}
{{- if kindIs "float64" $tag }}{{ $tag = int64 $tag }}{{ end -}}
image: "{{ .Values.image.repository }}:{{ $tag }}{{ with .Values.image.digest }}@{{ . }}{{ end }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{- define "partywall.pullSecrets" -}}
{{- $secrets := list -}}
{{- range .Values.image.pullSecrets }}{{ $secrets = append $secrets (dict "name" .) }}{{ end -}}
imagePullSecrets: {{ toJson $secrets }}
{{- end }}

{{/* With the id of its user and group. */}}
{{- define "partywall.securityContext" -}}
runAsNonRoot: true
runAsUser: {{ . }}
runAsGroup: {{ . }}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "partywall.config" -}}
{{- $config := deepCopy .Values.config -}}
{{- $disks := $config.disks | default dict -}}
{{- if and $disks.nvmeLogs (not .Values.agent.nvmeLogs) -}}
{{- fail "config.disks.nvmeLogs needs a privileged agent: set agent.nvmeLogs instead" -}}
{{- else if and (or .Values.agent.nvmeLogs $disks.mounts) (not .Values.agent.hostMounts) -}}
{{- fail "agent.nvmeLogs and config.disks.mounts need agent.hostMounts" -}}
{{- else if .Values.agent.nvmeLogs -}}
{{- $_ := set $config "disks" (set $disks "nvmeLogs" true) -}}
{{- end -}}
{{- toYaml $config -}}
{{- end }}

{{- define "partywall.podMetadata" -}}
{{- $root := index . 0 -}}
{{- $own := index $root.Values (index . 1) -}}
labels:
  {{- include "partywall.selector" . | nindent 2 }}
  {{- with $own.podLabels }}{{ toYaml . | nindent 2 }}{{ end }}
annotations:
  checksum/config: {{ include "partywall.config" $root | sha256sum }}
  {{- with $own.podAnnotations }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}

{{/* The names that the certificate must have. The first is the one that agents check. */}}
{{- define "partywall.serverNames" -}}
{{- $service := printf "%s-aggregator" (include "partywall.name" .) -}}
{{ $service }}.{{ .Release.Namespace }}.svc {{ $service }}.{{ .Release.Namespace }} {{ $service }}
{{- end }}

{{- define "partywall.tlsSecret" -}}
{{- if eq .Values.tls.source "secret" -}}
{{- required "tls.source `secret` needs tls.secretName" .Values.tls.secretName -}}
{{- else if eq .Values.tls.source "self-signed" -}}
{{- include "partywall.name" . }}-self-signed
{{- else -}}
{{- include "partywall.name" . }}-tls
{{- end -}}
{{- end }}

{{- define "partywall.placeholderClass" -}}
{{- (.Values.config.placeholders | default dict).priorityClass | default "partywall-placeholder" -}}
{{- end }}
