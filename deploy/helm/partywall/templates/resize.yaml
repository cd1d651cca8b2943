{{- if and (include "partywall.hasRemedy" (list . "resize")) (eq .Values.config.mode "rebalance") }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "partywall.clusterMetadata" (list . "resize") | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [pods/resize], verbs: [patch]}
---
{{ include "partywall.remedyBinding" (list . "resize") }}
{{- if .Values.admissionPolicies }}
---
{{ include "partywall.remedyPolicy" (list . "resize" "" "pods, pods/resize") }}
    - name: changed
      expression: >-
        variables.specs[1].containers.filter(new, !(new in variables.specs[0].containers)).map(new,
          variables.specs[0].containers.filter(old, old.name == new.name) + [new])
  validations:
    - message: the aggregator may change only the CPU request of one container of a pod
      reason: Forbidden
      expression: >-
        request.?subResource.orValue('') == 'resize' &&
        variables.keepsMetadata && variables.annotations[0] == variables.annotations[1] &&
        variables.specs.all(side, side.all(k, k == 'containers' || variables.specs[0][?k] == variables.specs[1][?k])) &&
        size(variables.changed) == 1 && variables.changed.all(pair, size(pair) == 2 &&
          pair.all(side, side.all(k, k == 'resources' || pair[0][?k] == pair[1][?k])) &&
          ['limits', 'claims'].all(k, pair[0].resources[?k] == pair[1].resources[?k]) &&
          pair.all(side, side.resources.?requests.orValue({}).all(k, k == 'cpu' ||
            pair[0].resources.?requests[?k] == pair[1].resources.?requests[?k])))
{{- end }}
{{- end }}
