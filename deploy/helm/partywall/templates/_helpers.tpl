{{/*
Names and labels. `helm upgrade --reuse-values` brings no defaults for keys that the former chart
lacked, so every template copes with a missing key.
*/}}
{{- define "partywall.name" -}}
{{- $chart := .Values.nameOverride | default "partywall" -}}
{{- $name := ternary .Release.Name (printf "%s-%s" .Release.Name $chart) (contains $chart .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 48 | trimSuffix "-" -}}
{{- end }}

{{/* The next ones take a list of the root and a component. The binary finds our pods by these labels. */}}
{{- define "partywall.selector" -}}
app.kubernetes.io/name: partywall
app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{- define "partywall.labels" -}}
{{- $root := index . 0 -}}
{{- $labels := include "partywall.selector" . | fromYaml -}}
{{- $_ := set $labels "app.kubernetes.io/instance" $root.Release.Name -}}
{{- $_ := set $labels "app.kubernetes.io/managed-by" $root.Release.Service -}}
{{- $_ := set $labels "helm.sh/chart" (printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_") -}}
{{- merge $labels ($root.Values.commonLabels | default dict) | toYaml -}}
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

{{- define "partywall.account" -}}
{{- $root := index . 0 -}}
{{- $account := (index $root.Values (index . 1) | default dict).serviceAccount | default dict -}}
{{- if eq (toString $account.create) "false" -}}
{{- required (printf "%s.serviceAccount.create=false needs the name of an account" (index . 1)) $account.name -}}
{{- else -}}
{{- $account.name | default (printf "%s-%s" (include "partywall.name" $root) (index . 1)) -}}
{{- end -}}
{{- end }}

{{- define "partywall.user" -}}
system:serviceaccount:{{ (index . 0).Release.Namespace }}:{{ include "partywall.account" . }}
{{- end }}

{{- define "partywall.serviceAccount" -}}
{{- $account := (index (index . 0).Values (index . 1)).serviceAccount | default dict -}}
{{- if ne (toString $account.create) "false" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "partywall.account" . | quote }}
  namespace: {{ (index . 0).Release.Namespace | quote }}
  labels:
    {{- include "partywall.labels" . | nindent 4 }}
  {{- with $account.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
{{- end -}}
{{- end }}

{{/* Also with the kind of role, and the component whose account gets it. */}}
{{- define "partywall.binding" -}}
{{- $root := index . 0 -}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ index . 2 }}, name: {{ include "partywall.name" $root }}-{{ index . 1 }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "partywall.account" (list $root (index . 3)) | quote }}, namespace: {{ $root.Release.Namespace | quote }}}
{{- end }}

{{/* The rest take the root. */}}
{{- define "partywall.config" -}}
{{- $config := omit (deepCopy .Values.config) "notify" "clusterName" -}}
{{- if .Values.agent.nvmeLogs -}}
{{- $_ := set $config "disks" (set ($config.disks | default dict) "nvmeLogs" true) -}}
{{- end -}}
{{- toYaml $config -}}
{{- end }}

{{/* The same with the receivers. A URL is a secret, so a file of the Secret stands for it. */}}
{{- define "partywall.aggregatorConfig" -}}
{{- $config := merge (include "partywall.config" . | fromYaml) (pick .Values.config "clusterName") -}}
{{- $receivers := list -}}
{{- range $at, $receiver := .Values.config.notify -}}
{{- $shown := omit $receiver "url" -}}
{{- if $receiver.url }}{{ $_ := set $shown "urlFile" (printf "/var/run/partywall/notify/%d" $at) }}{{ end -}}
{{- $receivers = append $receivers $shown -}}
{{- end -}}
{{- if $receivers }}{{ $_ := set $config "notify" $receivers }}{{ end -}}
{{- toYaml $config -}}
{{- end }}

{{/* The Secret's data, which is empty unless some URL is given inline. */}}
{{- define "partywall.urls" -}}
{{- range $at, $receiver := .Values.config.notify }}
{{- with $receiver.url }}
{{ quote $at }}: {{ b64enc . }}
{{- end }}
{{- end }}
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

{{- define "partywall.tlsConfigMap" -}}
{{- include "partywall.name" . }}-{{ ternary "self-signed" "certificate" (eq .Values.tls.source "self-signed") }}
{{- end }}

{{- define "partywall.placeholderClass" -}}
{{- (.Values.config.placeholders | default dict).priorityClass | default "partywall-placeholder" -}}
{{- end }}

{{/* Empty elsewhere. */}}
{{- define "partywall.onOpenShift" -}}
{{- $choice := toString .Values.openShift -}}
{{- if or (eq $choice "true") (and (ne $choice "false") (.Capabilities.APIVersions.Has "security.openshift.io/v1")) -}}
true
{{- end -}}
{{- end }}

{{/* The config and each of its pools, as the JSON of a map with the key `all`. */}}
{{- define "partywall.scopes" -}}
{{- $all := list .Values.config -}}
{{- range .Values.config.pools }}{{ if . }}{{ $all = append $all . }}{{ end }}{{ end -}}
{{- dict "all" $all | toJson -}}
{{- end }}

{{/* It takes a list of the root and a remedy, and is empty unless that is on in some pool. */}}
{{- define "partywall.hasRemedy" -}}
{{- $name := index . 1 -}}
{{- range (include "partywall.scopes" (index . 0) | fromJson).all -}}
{{- $setting := index (.remedies | default dict) $name -}}
{{- if or $setting (kindIs "map" $setting) }}true{{ end -}}
{{- end -}}
{{- end }}
