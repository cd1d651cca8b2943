{{- if .Values.admissionPolicies }}
# RBAC cannot say "only your own Node". This does, by the node's name in the pod's token.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "partywall.clusterMetadata" (list . "agent") | nindent 2 }}
spec:
  {{- include "partywall.nodePolicy" (list . "agent") | nindent 2 }}
    - message: an agent may change only the Node that its token is bound to
      reason: Forbidden
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('') == object.metadata.name
    - message: an agent may change only the annotations partywall.io/verdict and partywall.io/baselines
      reason: Forbidden
      expression: >-
        variables.annotations.all(side, side.all(k,
          k in ['partywall.io/verdict', 'partywall.io/baselines'] ||
          variables.annotations[0][?k] == variables.annotations[1][?k]))
    - message: an agent may not set a NoExecute taint
      reason: Forbidden
      expression: variables.newTaints.all(t, t.effect != 'NoExecute' || t in variables.oldTaints)
    - message: an agent may add the hard taint only with a directive for its episode, or on a person's order
      reason: Forbidden
      expression: >-
        !variables.newTaints.exists(t, t.key == variables.taintKey && t.effect == 'NoSchedule') ||
        variables.oldTaints.exists(t, t.key == variables.taintKey && t.effect == 'NoSchedule') ||
        'partywall.io/quarantine-order' in variables.annotations[0] ||
        [variables.annotations[0][?'partywall.io/directive'].orValue('')].all(directive,
          directive.matches('"action": *"quarantine"') &&
          [directive.find('"episode": *"[^"]+"').split('"')].all(words, size(words) == 5 &&
            variables.annotations[1][?'partywall.io/verdict'].orValue('').contains('"id":"' + words[3] + '"')))
---
{{ include "partywall.policyBinding" (list . "agent") }}
{{- end }}
