{{- /* What the schema cannot say, since it concerns two values at once. */}}
{{- range (include "partywall.scopes" . | fromJson).all }}
{{- $disks := .disks | default dict }}
{{- if and $disks.nvmeLogs (not $.Values.agent.nvmeLogs) }}
{{- fail "config.disks.nvmeLogs needs a privileged agent: set agent.nvmeLogs instead" }}
{{- end }}
{{- if and (or $.Values.agent.nvmeLogs $disks.mounts) (not $.Values.agent.hostMounts) }}
{{- fail "agent.nvmeLogs and config.disks.mounts need agent.hostMounts" }}
{{- end }}
{{- end }}
{{- if and .Values.networkPolicy.enabled .Values.podMonitor.enabled (not .Values.networkPolicy.metricsFrom) }}
{{- fail "the NetworkPolicy would block the PodMonitor's scrapes: name Prometheus in networkPolicy.metricsFrom" }}
{{- end }}
{{- if eq (include "partywall.account" (list . "agent")) (include "partywall.account" (list . "aggregator")) }}
{{- fail "the agent and the aggregator need different service accounts, or every node would have the aggregator's rights" }}
{{- end }}
