{{- define "partywall.monitoringMetadata" -}}
{{- $metadata := include "partywall.metadata" . | fromYaml -}}
{{- $_ := set $metadata "labels" (merge (deepCopy (index . 2).labels | default dict) $metadata.labels) -}}
{{- toYaml $metadata -}}
{{- end }}
{{- if .Values.podMonitor.enabled }}
{{- range $role := list "agent" "aggregator" }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "partywall.monitoringMetadata" (list $ $role $.Values.podMonitor) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "partywall.selector" (list $ $role) | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      interval: {{ quote $.Values.podMonitor.interval }}
      {{- if eq $role "agent" }}
      # By node, so that a rollout neither makes new series nor ends an alert.
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
        - {action: replace, sourceLabels: [node], targetLabel: instance}
        - {action: labeldrop, regex: pod}
      metricRelabelings:
        - {action: labeldrop, regex: exported_node}
      {{- else }}
      # So that `namespace` is that of the workload which was hurt, and not ours.
      honorLabels: true
      {{- end }}
{{- end }}
{{- end }}
{{- with .Values.prometheusRule }}
{{- if .enabled }}
{{- $rules := $.Files.Get "files/rules.yaml" | replace "docs/runbook.md" .runbookUrl | fromYaml }}
{{- range $group := $rules.groups }}
{{- $kept := list }}
{{- range $rule := $group.rules }}
{{- if $rule.alert }}{{ $_ := mergeOverwrite $rule.labels $.Values.prometheusRule.alertLabels }}{{ end }}
{{- if not (has $rule.alert $.Values.prometheusRule.disabled) }}{{ $kept = append $kept $rule }}{{ end }}
{{- end }}
{{- $_ := set $group "rules" $kept }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "partywall.monitoringMetadata" (list $ "alerts" .) | nindent 2 }}
spec:
  {{- toYaml $rules | nindent 2 }}
{{- end }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "partywall.monitoringMetadata" (list . "dashboard" .Values.dashboard) | nindent 2 }}
data:
  partywall.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
