{{- /* The schema would print a URL that it refuses, so these checks are here. */}}
{{- range $at, $receiver := .Values.config.notify }}
{{- if omit $receiver "url" "urlFile" "format" "secretFile" "tokenFile" "caFile" "types" "pools" }}
{{- fail (printf "config.notify[%d] has an unknown key. Is a space missing after a colon?" $at) }}
{{- end }}
{{- if eq (not $receiver.url) (not $receiver.urlFile) }}
{{- fail (printf "config.notify[%d] needs either url or urlFile" $at) }}
{{- end }}
{{- if and $receiver.url (not (regexMatch "^https?://" $receiver.url)) }}
{{- fail (printf "config.notify[%d].url must start with http:// or https://" $at) }}
{{- end }}
{{- if regexMatch "://|whsec_" (toJson (omit $receiver "url")) }}
{{- fail (printf "config.notify[%d] has a URL or a secret where the path of its file belongs" $at) }}
{{- end }}
{{- range $key := list "types" "pools" }}
{{- if and (kindIs "slice" (get $receiver $key)) (not (get $receiver $key)) }}
{{- fail (printf "config.notify[%d] has an empty list of %s; leave the key out to get all" $at $key) }}
{{- end }}
{{- end }}
{{- end }}
{{- if .Values.config.notify }}
# Agents have no use for the receivers, so they do not get them.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "partywall.metadata" (list . "aggregator") | nindent 2 }}
data:
  config.yaml: |
    {{- include "partywall.aggregatorConfig" . | nindent 4 }}
{{- end }}
{{- with include "partywall.urls" . }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "partywall.metadata" (list $ "notify") | nindent 2 }}
data:
  {{- trim . | nindent 2 }}
{{- end }}
