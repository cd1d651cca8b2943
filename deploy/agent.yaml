# Made from the chart by scripts/manifests.
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: partywall-agent
  labels:
    app.kubernetes.io/name: partywall
    app.kubernetes.io/component: agent
    app.kubernetes.io/instance: "partywall"
  namespace: "partywall"
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: partywall
      app.kubernetes.io/component: agent
  updateStrategy:
    # No surge: two agents on one node would each write their own episode.
    rollingUpdate: {maxUnavailable: "10%"}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: partywall
        app.kubernetes.io/component: agent
      annotations:
    spec:
      serviceAccountName: partywall-agent
      priorityClassName: partywall
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      imagePullSecrets: []
      nodeSelector: {"kubernetes.io/os":"linux"}
      # Its own taint among them: only a running agent can take that off.
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: "partywall:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - agent
            - --config=/etc/partywall/config.yaml
            - --log-format=json
            - --aggregator-service=partywall-aggregator
            - --host-root=/host
            - --tls-server-name=partywall-aggregator.partywall.svc
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          ports:
            - {name: http, containerPort: 9740}
          livenessProbe:
            # A starved node is when the agent is needed most, so be patient.
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 10
          resources: {"limits":{"memory":"64Mi"},"requests":{"cpu":"5m","memory":"24Mi"}}
          securityContext:
            # An id of its own: through the host's /proc it could read the files of any pod that shared it.
            runAsNonRoot: true
            runAsUser: 64741
            runAsGroup: 64741
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: config, mountPath: /etc/partywall, readOnly: true}
            - {name: ca, mountPath: /var/run/partywall/ca, readOnly: true}
            - {name: token, mountPath: /var/run/partywall/token, readOnly: true}
            - {name: proc, mountPath: "/host/proc", readOnly: true, recursiveReadOnly: IfPossible}
            - {name: sys, mountPath: "/host/sys", readOnly: true, recursiveReadOnly: IfPossible}
      volumes:
        - {name: config, configMap: {name: partywall}}
        - name: ca
          configMap: {name: partywall-self-signed}
        - name: token
          projected:
            sources:
              - serviceAccountToken: {audience: partywall, expirationSeconds: 3600, path: token}
        - {name: proc, hostPath: {path: "/proc"}}
        - {name: sys, hostPath: {path: "/sys"}}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: partywall-agent
  labels:
    app.kubernetes.io/name: partywall
    app.kubernetes.io/component: agent
    app.kubernetes.io/instance: "partywall"
  namespace: "partywall"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: partywall-agent
  labels:
    app.kubernetes.io/name: partywall
    app.kubernetes.io/component: agent
    app.kubernetes.io/instance: "partywall"
rules:
  # In mode observe it patches only to remove marks from before.
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  - {apiGroups: [partywall.io], resources: [reports], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: partywall-agent
  labels:
    app.kubernetes.io/name: partywall
    app.kubernetes.io/component: agent
    app.kubernetes.io/instance: "partywall"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: partywall-agent}
subjects:
  - {kind: ServiceAccount, name: partywall-agent, namespace: "partywall"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: partywall-agent
  labels:
    app.kubernetes.io/name: partywall
    app.kubernetes.io/component: agent
    app.kubernetes.io/instance: "partywall"
  namespace: "partywall"
rules:
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: partywall-node-events
  labels:
    app.kubernetes.io/name: partywall
    app.kubernetes.io/component: node-events
    app.kubernetes.io/instance: "partywall"
  # Where Events about Nodes live.
  namespace: default
rules:
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: partywall-agent
  labels:
    app.kubernetes.io/name: partywall
    app.kubernetes.io/component: agent
    app.kubernetes.io/instance: "partywall"
  namespace: "partywall"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: partywall-agent}
subjects:
  - {kind: ServiceAccount, name: partywall-agent, namespace: "partywall"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: partywall-node-events
  labels:
    app.kubernetes.io/name: partywall
    app.kubernetes.io/component: node-events
    app.kubernetes.io/instance: "partywall"
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: partywall-node-events}
subjects:
  - {kind: ServiceAccount, name: partywall-agent, namespace: "partywall"}
