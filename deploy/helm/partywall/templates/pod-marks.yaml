{{- if .Values.config.podMarks }}
{{- if ne .Values.config.mode "observe" }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "partywall.clusterMetadata" (list . "pod-marks") | nindent 2 }}
rules:
  # Annotations can be written through the status too, so the pod itself stays out of reach.
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
---
{{ include "partywall.remedyBinding" (list . "pod-marks") }}
{{- end }}
{{- if .Values.admissionPolicies }}
---
{{ include "partywall.remedyPolicy" (list . "pod-marks" "" "pods, pods/status") }}
    - {name: statuses, expression: "variables.sides.map(side, side.?status.orValue({}))"}
    - name: otherConditions
      expression: >-
        variables.statuses.map(side, side.?conditions.orValue([]).filter(c, c.type != 'partywall.io/IsolationBreached'))
  validations:
    - message: the aggregator may change only the annotation partywall.io/harm and the condition partywall.io/IsolationBreached of a pod
      reason: Forbidden
      expression: >-
        request.?subResource.orValue('') == 'status' &&
        variables.sides.all(side, side.metadata.all(k, k in ['annotations', 'managedFields', 'resourceVersion'] ||
          variables.sides[0].metadata[?k] == variables.sides[1].metadata[?k])) &&
        variables.annotations.all(side, side.all(k, k == 'partywall.io/harm' ||
          variables.annotations[0][?k] == variables.annotations[1][?k])) &&
        variables.statuses.all(side, side.all(k, k == 'conditions' || variables.statuses[0][?k] == variables.statuses[1][?k])) &&
        variables.otherConditions[0] == variables.otherConditions[1]
{{- end }}
{{- end }}
