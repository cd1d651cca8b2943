# Our own, since some providers confine the built-in classes to kube-system.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ include "partywall.name" . }}
  labels:
    {{- include "partywall.labels" (list . "priority") | nindent 4 }}
value: {{ int .Values.priority }}
description: For partywall's agents and aggregators.
