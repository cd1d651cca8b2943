{{/* Parts of a pod. These take the root. */}}
{{- define "partywall.image" -}}
{{- $registry := (.Values.global | default dict).imageRegistry | default .Values.image.registry -}}
{{- $tag := .Values.image.tag | default .Chart.AppVersion -}}
{{- /* A values file gives a number as a float, which would print with an exponent. */ -}}
{{- if kindIs "float64" $tag }}{{ $tag = int64 $tag }}{{ end -}}
image: "{{ with $registry }}{{ trimSuffix "/" . }}/{{ end }}{{ .Values.image.repository }}:{{ $tag }}{{ with .Values.image.digest }}@{{ . }}{{ end }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{- define "partywall.pullSecrets" -}}
{{- $secrets := list -}}
{{- range concat ((.Values.global | default dict).imagePullSecrets | default list) (.Values.image.pullSecrets | default list) -}}
{{- $secrets = append $secrets (ternary . (dict "name" .) (kindIs "map" .)) -}}
{{- end -}}
imagePullSecrets: {{ toJson $secrets }}
{{- end }}

{{- define "partywall.priorityClass" -}}
{{- .Values.priorityClassName | default (printf "%s-no-preemption" (include "partywall.name" .)) -}}
{{- end }}

{{/* Each of the user's terms also leaves out the nodes that can never run an agent. */}}
{{- define "partywall.agentAffinity" -}}
{{- $others := list
  (dict "key" "eks.amazonaws.com/compute-type" "operator" "NotIn" "values" (list "fargate"))
  (dict "key" "type" "operator" "NotIn" "values" (list "virtual-kubelet"))
  (dict "key" "partywall.io/exclude" "operator" "NotIn" "values" (list "true")) -}}
{{- $required := "requiredDuringSchedulingIgnoredDuringExecution" -}}
{{- $affinity := .Values.agent.affinity | default dict | deepCopy -}}
{{- $nodes := $affinity.nodeAffinity | default dict -}}
{{- $terms := (get $nodes $required | default dict).nodeSelectorTerms | default (list dict) -}}
{{- range $terms -}}
{{- $_ := set . "matchExpressions" (concat (.matchExpressions | default list) $others) -}}
{{- end -}}
{{- set $affinity "nodeAffinity" (set $nodes $required (dict "nodeSelectorTerms" $terms)) | toYaml -}}
{{- end }}

{{/* The rest take a list of the root and a component. */}}
{{- define "partywall.podLabels" -}}
{{- $root := index . 0 -}}
{{- $own := index $root.Values (index . 1) | default dict -}}
{{- $selector := include "partywall.selector" . | fromYaml -}}
{{- merge $selector ($own.podLabels | default dict) ($root.Values.commonLabels | default dict) | toYaml -}}
{{- end }}

{{- define "partywall.podMetadata" -}}
{{- $root := index . 0 -}}
labels:
  {{- include "partywall.podLabels" . | nindent 2 }}
{{- $annotations := deepCopy ((index $root.Values (index . 1)).podAnnotations | default dict) }}
{{- if eq (index . 1) "aggregator" }}
{{- /* Every other key is reloaded. */}}
{{- $_ := set $annotations "checksum/config" (pick $root.Values.config "notify" "clusterName" | toJson | sha256sum) }}
{{- end }}
{{- with $annotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "partywall.securityContext" -}}
{{- $root := index . 0 -}}
{{- $own := index $root.Values (index . 1) -}}
{{- $onOpenShift := include "partywall.onOpenShift" $root -}}
{{- $context := dict
  "runAsNonRoot" true
  "allowPrivilegeEscalation" false
  "readOnlyRootFilesystem" true
  "capabilities" (dict "drop" (list "ALL"))
  "seccompProfile" (dict "type" "RuntimeDefault") -}}
{{- /* OpenShift gives each namespace its own users. An agent with host mounts has an SCC for its id. */ -}}
{{- if or (not $onOpenShift) $own.hostMounts -}}
{{- $id := $own.userId | default 65532 | int -}}
{{- $pod := $own.podSecurityContext | default dict -}}
{{- range $key := list "runAsUser" "runAsGroup" -}}
{{- if not (hasKey $pod $key) }}{{ $_ := set $context $key $id }}{{ end -}}
{{- end -}}
{{- end -}}
{{- /* SELinux keeps an ordinary container from the host's mount table. */ -}}
{{- if and $onOpenShift $own.hostMounts }}{{ $_ := set $context "seLinuxOptions" (dict "type" "spc_t") }}{{ end -}}
{{- if $own.nvmeLogs }}{{ $context = dict "privileged" true "runAsUser" 0 "readOnlyRootFilesystem" true }}{{ end -}}
{{- range $key, $value := $own.securityContext -}}
{{- $_ := set $context $key $value -}}
{{- if kindIs "invalid" $value }}{{ $_ := unset $context $key }}{{ end -}}
{{- end -}}
{{- toYaml $context -}}
{{- end }}
