{{- if include "partywall.hasRemedy" (list . "surge") }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "partywall.clusterMetadata" (list . "surge") | nindent 2 }}
rules:
  - {apiGroups: [apps], resources: [deployments], verbs: [list, watch]}
  {{- if eq .Values.config.mode "rebalance" }}
  - {apiGroups: [apps], resources: [deployments], verbs: [get, patch]}
  {{- end }}
---
{{ include "partywall.remedyBinding" (list . "surge") }}
{{- if .Values.admissionPolicies }}
---
{{ include "partywall.remedyPolicy" (list . "surge" "apps" "deployments") }}
    - {name: templates, expression: "variables.specs.map(spec, spec.template)"}
    - {name: marks, expression: "variables.templates.map(it, it.?metadata.?annotations.orValue({}))"}
  validations:
    - message: the aggregator may change only the annotation partywall.io/surge on a Deployment's template
      reason: Forbidden
      expression: >-
        variables.keepsMetadata && variables.annotations[0] == variables.annotations[1] &&
        variables.specs.all(side, side.all(k, k == 'template' || variables.specs[0][?k] == variables.specs[1][?k])) &&
        variables.templates[0].spec == variables.templates[1].spec &&
        variables.templates.all(side, side.metadata.all(k, k == 'annotations' ||
          variables.templates[0].metadata[?k] == variables.templates[1].metadata[?k])) &&
        variables.marks.all(side, side.all(k, k == 'partywall.io/surge' || variables.marks[0][?k] == variables.marks[1][?k]))
{{- end }}
{{- end }}
