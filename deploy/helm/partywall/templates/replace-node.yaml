{{- if include "partywall.hasRemedy" (list . "replaceNode") }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "partywall.clusterMetadata" (list . "replace-node") | nindent 2 }}
rules:
  - {apiGroups: [karpenter.sh], resources: [nodeclaims], verbs: [list, watch]}
  - {apiGroups: [remediation.medik8s.io], resources: [nodehealthchecks], verbs: [list, watch]}
  {{- if eq .Values.config.mode "rebalance" }}
  - {apiGroups: [karpenter.sh], resources: [nodeclaims], verbs: [get, patch]}
  # With this, the aggregator's admission policy lets it set the condition ReplacementRequested.
  - {apiGroups: [partywall.io], resources: [replacements], verbs: [create]}
  {{- end }}
---
{{ include "partywall.remedyBinding" (list . "replace-node") }}
{{- if .Values.admissionPolicies }}
---
{{ include "partywall.remedyPolicy" (list . "replace-node" "karpenter.sh" "nodeclaims") }}
    - {name: hashes, expression: "variables.annotations.map(side, side[?'karpenter.sh/nodepool-hash'].orValue(''))"}
    - {name: saved, expression: "variables.annotations.map(side, side[?'partywall.io/nodepool-hash'])"}
  validations:
    - message: partywall may only make a NodeClaim drift, and take that back
      reason: Forbidden
      expression: >-
        variables.keepsMetadata && variables.specs[0] == variables.specs[1] &&
        variables.annotations.all(side, side.all(k, k in ['karpenter.sh/nodepool-hash', 'partywall.io/nodepool-hash'] ||
          variables.annotations[0][?k] == variables.annotations[1][?k])) &&
        (variables.saved[1].hasValue()
          ? !variables.saved[0].hasValue() && variables.hashes[1] == 'partywall' && variables.saved[1].value() == variables.hashes[0]
          : variables.hashes[1] in [variables.hashes[0], variables.saved[0].orValue(variables.hashes[0])])
{{- end }}
{{- end }}
