# Made from the chart by scripts/manifests.
---
# RBAC cannot say "only your own Node". This does, by the node's name in the pod's token.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: partywall-agent
  labels:
    app.kubernetes.io/component: agent
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      # Labels can be written through the status too.
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes, nodes/status]}
  matchConditions:
    - name: is-ours
      expression: request.userInfo.username in ['system:serviceaccount:partywall:partywall-agent']
  variables:
    - {name: taintKey, expression: "'status-taint.cluster-autoscaler.kubernetes.io/partywall'"}
    - {name: labelKeys, expression: "['partywall.io/isolation', 'partywall.io/cause', 'partywall.io/local-ssd']"}
    - {name: conditionTypes, expression: "['IsolationBreached']"}
    - {name: labels, expression: "[oldObject.metadata.?labels.orValue({}), object.metadata.?labels.orValue({})]"}
    - {name: annotations, expression: "[oldObject.metadata.?annotations.orValue({}), object.metadata.?annotations.orValue({})]"}
    - {name: oldTaints, expression: "oldObject.spec.?taints.orValue([])"}
    - {name: newTaints, expression: "object.spec.?taints.orValue([])"}
    - {name: oldConditions, expression: "oldObject.status.?conditions.orValue([])"}
    - {name: newConditions, expression: "object.status.?conditions.orValue([])"}
  validations:
    - message: partywall may change only its own labels
      reason: Forbidden
      expression: >-
        variables.labels.all(side, side.all(k, k in variables.labelKeys || variables.labels[0][?k] == variables.labels[1][?k]))
    - message: partywall may change only its own taint
      reason: Forbidden
      expression: variables.newTaints.filter(t, t.key != variables.taintKey) == variables.oldTaints.filter(t, t.key != variables.taintKey)
    - message: partywall may change only its own condition
      reason: Forbidden
      expression: >-
        variables.newConditions.filter(c, !(c.type in variables.conditionTypes)) ==
        variables.oldConditions.filter(c, !(c.type in variables.conditionTypes))
    - message: partywall may change no other field of a Node
      reason: Forbidden
      expression: >-
        [[dyn(object.spec), dyn(oldObject.spec)], [dyn(object.status), dyn(oldObject.status)]]
        .all(p, p.all(side, side.all(k, k in ['taints', 'conditions'] || p[0][?k] == p[1][?k]))) &&
        dyn(object.metadata).?finalizers == dyn(oldObject.metadata).?finalizers &&
        dyn(object.metadata).?ownerReferences == dyn(oldObject.metadata).?ownerReferences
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
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: partywall-agent
  labels:
    app.kubernetes.io/component: agent
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
spec:
  policyName: partywall-agent
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: partywall-aggregator
  labels:
    app.kubernetes.io/component: aggregator
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      # Labels can be written through the status too.
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes, nodes/status]}
  matchConditions:
    - name: is-ours
      expression: request.userInfo.username in ['system:serviceaccount:partywall:partywall-aggregator', 'system:serviceaccount:partywall:partywall-cleanup']
  variables:
    - {name: taintKey, expression: "'status-taint.cluster-autoscaler.kubernetes.io/partywall'"}
    - {name: labelKeys, expression: "['partywall.io/isolation', 'partywall.io/cause', 'partywall.io/local-ssd']"}
    - {name: conditionTypes, expression: "['IsolationBreached', 'ReplacementRequested']"}
    - {name: labels, expression: "[oldObject.metadata.?labels.orValue({}), object.metadata.?labels.orValue({})]"}
    - {name: annotations, expression: "[oldObject.metadata.?annotations.orValue({}), object.metadata.?annotations.orValue({})]"}
    - {name: oldTaints, expression: "oldObject.spec.?taints.orValue([])"}
    - {name: newTaints, expression: "object.spec.?taints.orValue([])"}
    - {name: oldConditions, expression: "oldObject.status.?conditions.orValue([])"}
    - {name: newConditions, expression: "object.status.?conditions.orValue([])"}
  validations:
    - message: partywall may change only its own labels
      reason: Forbidden
      expression: >-
        variables.labels.all(side, side.all(k, k in variables.labelKeys || variables.labels[0][?k] == variables.labels[1][?k]))
    - message: partywall may change only its own taint
      reason: Forbidden
      expression: variables.newTaints.filter(t, t.key != variables.taintKey) == variables.oldTaints.filter(t, t.key != variables.taintKey)
    - message: partywall may change only its own condition
      reason: Forbidden
      expression: >-
        variables.newConditions.filter(c, !(c.type in variables.conditionTypes)) ==
        variables.oldConditions.filter(c, !(c.type in variables.conditionTypes))
    - message: partywall may change no other field of a Node
      reason: Forbidden
      expression: >-
        [[dyn(object.spec), dyn(oldObject.spec)], [dyn(object.status), dyn(oldObject.status)]]
        .all(p, p.all(side, side.all(k, k in ['taints', 'conditions'] || p[0][?k] == p[1][?k]))) &&
        dyn(object.metadata).?finalizers == dyn(oldObject.metadata).?finalizers &&
        dyn(object.metadata).?ownerReferences == dyn(oldObject.metadata).?ownerReferences
    # It also removes a person's order, if that has an end.
    - message: the aggregator may write only the annotation partywall.io/directive
      reason: Forbidden
      expression: >-
        variables.annotations.all(side, side.all(k, k == 'partywall.io/directive' ||
          k in ['partywall.io/verdict', 'partywall.io/baselines'] && !(k in variables.annotations[1]) ||
          k in ['partywall.io/quarantine-order', 'partywall.io/pause-order', 'partywall.io/pause'] && !(k in variables.annotations[1]) &&
            variables.annotations[0][?(k.endsWith('-order') ? k : k + '-order')].orValue('').matches('[{,] *"until": *[0-9]') ||
          variables.annotations[0][?k] == variables.annotations[1][?k]))
    - message: the aggregator may remove marks, but not set them
      reason: Forbidden
      expression: >-
        variables.labels[1].all(k, variables.labels[0][?k] == variables.labels[1][?k]) &&
        variables.newTaints.all(t, t in variables.oldTaints) &&
        variables.newConditions.all(c, c in variables.oldConditions || c.type == 'ReplacementRequested')
    # RBAC has no right for one condition, so a made-up resource stands for it.
    - message: the aggregator may request a replacement only with remedies.replaceNode, and only of a quarantined node
      reason: Forbidden
      expression: >-
        variables.newConditions.all(c, c.type != 'ReplacementRequested' || c in variables.oldConditions ||
          c.status == 'True' &&
          variables.oldTaints.exists(t, t.key == variables.taintKey && t.effect == 'NoSchedule') &&
          authorizer.group('partywall.io').resource('replacements').check('create').allowed())
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: partywall-game-servers
  labels:
    app.kubernetes.io/component: game-servers
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [agones.dev], apiVersions: ["*"], operations: [UPDATE], resources: [gameservers]}
  matchConditions:
    - {name: is-ours, expression: "request.userInfo.username == 'system:serviceaccount:partywall:partywall-aggregator'"}
  variables:
    - {name: sides, expression: "[dyn(oldObject), dyn(object)]"}
    - {name: labels, expression: "variables.sides.map(side, side.metadata.?labels.orValue({}))"}
  validations:
    - message: the aggregator may change only the label partywall.io/cause of a GameServer
      reason: Forbidden
      expression: >-
        variables.labels.all(side, side.all(k, k == 'partywall.io/cause' || variables.labels[0][?k] == variables.labels[1][?k])) &&
        ['spec', 'status'].all(k, variables.sides[0][?k] == variables.sides[1][?k]) &&
        ['annotations', 'finalizers', 'ownerReferences'].all(k, variables.sides[0].metadata[?k] == variables.sides[1].metadata[?k])
---
# Whoever may create pods in a namespace could otherwise take over its nodes.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: partywall-placeholders
  labels:
    app.kubernetes.io/component: placeholders
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, DELETE], resources: [pods]}
  matchConditions:
    - {name: is-ours, expression: "request.userInfo.username == 'system:serviceaccount:partywall:partywall-aggregator'"}
  variables:
    - {name: pod, expression: "dyn(request.operation == 'DELETE' ? oldObject : object)"}
    - {name: spec, expression: variables.pod.spec}
    - {name: container, expression: "variables.spec.containers[0]"}
    - {name: guard, expression: "variables.container.?securityContext.orValue({})"}
    - {name: podGuard, expression: "variables.spec.?securityContext.orValue({})"}
  validations:
    - message: the aggregator may create and delete only placeholders
      reason: Forbidden
      expression: >-
        variables.pod.metadata.name.startsWith('partywall-room-') &&
        'partywall.io/placeholder' in variables.pod.metadata.?labels.orValue({}) &&
        !('app.kubernetes.io/name' in variables.pod.metadata.labels)
    - message: a placeholder must idle, at the placeholders' priority
      reason: Forbidden
      expression: >-
        request.operation == 'DELETE' || size(variables.spec.containers) == 1 &&
        variables.container.?args[?0].orValue('') == 'idle' &&
        variables.spec.?priorityClassName.orValue('') == 'partywall-placeholder' &&
        variables.container.all(k, k in ['name', 'image', 'imagePullPolicy', 'args', 'resources', 'ports',
          'securityContext', 'terminationMessagePath', 'terminationMessagePolicy', 'livenessProbe', 'readinessProbe']) &&
        ['livenessProbe', 'readinessProbe'].all(k, !(k in variables.container) ||
          variables.container[k].?exec.?command.orValue([]) == ['/partywall', '--version'])
    # OpenShift fills in these three fields of a pod's security context.
    - message: a placeholder may have no token, no volume and no privilege
      reason: Forbidden
      expression: >-
        request.operation == 'DELETE' || !variables.spec.?automountServiceAccountToken.orValue(true) &&
        variables.spec.?serviceAccountName.orValue('default') == 'default' &&
        variables.spec.all(k, !(k in ['volumes', 'initContainers', 'nodeName', 'hostNetwork', 'hostPID', 'hostIPC'])) &&
        variables.podGuard.all(k, k in ['fsGroup', 'seLinuxOptions', 'seccompProfile']) &&
        variables.podGuard.?seLinuxOptions.orValue({}).all(k, k == 'level') &&
        variables.podGuard.?seccompProfile.?type.orValue('RuntimeDefault') == 'RuntimeDefault' &&
        variables.guard.all(k, k in ['runAsNonRoot', 'runAsUser', 'allowPrivilegeEscalation', 'readOnlyRootFilesystem', 'capabilities', 'seccompProfile']) &&
        variables.guard.?runAsNonRoot.orValue(false) &&
        !variables.guard.?allowPrivilegeEscalation.orValue(true) &&
        !variables.guard.?capabilities.?add.hasValue() &&
        variables.guard.?seccompProfile.?type.orValue('RuntimeDefault') == 'RuntimeDefault'
---
# The image is written out. An API server stops following a paramKind once its binding has been
# deleted, as by an uninstall (kubernetes/kubernetes#130887).
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: partywall-placeholder-image
  labels:
    app.kubernetes.io/component: placeholder-image
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  matchConditions:
    - {name: is-ours, expression: "request.userInfo.username == 'system:serviceaccount:partywall:partywall-aggregator'"}
  validations:
    - message: a placeholder must idle in the aggregator's image
      reason: Forbidden
      expression: object.spec.containers[0].image == 'partywall:0.2.0'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: partywall-aggregator
  labels:
    app.kubernetes.io/component: aggregator
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
spec:
  policyName: partywall-aggregator
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: partywall-game-servers
  labels:
    app.kubernetes.io/component: game-servers
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
spec:
  policyName: partywall-game-servers
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: partywall-placeholders
  labels:
    app.kubernetes.io/component: placeholders
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
spec:
  policyName: partywall-placeholders
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: partywall-placeholder-image
  labels:
    app.kubernetes.io/component: placeholder-image
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
spec:
  policyName: partywall-placeholder-image
  validationActions: [Deny]
