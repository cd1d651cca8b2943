{{- if not .Values.priorityClassName }}
# Our own, since some providers confine the built-in classes to kube-system.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ include "partywall.priorityClass" . }}
  labels:
    {{- include "partywall.labels" (list . "priority") | nindent 4 }}
value: {{ int .Values.priority }}
preemptionPolicy: Never
description: Puts partywall's pods first in the scheduler's queue, and evicts nothing for them.
{{- end }}
