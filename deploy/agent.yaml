apiVersion: v1
kind: ServiceAccount
metadata:
  name: partywall-agent
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: partywall-agent
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: partywall-agent
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: partywall-agent}
subjects:
  - {kind: ServiceAccount, name: partywall-agent}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: partywall-agent
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: partywall, app.kubernetes.io/component: agent}
  template:
    metadata:
      labels: {app.kubernetes.io/name: partywall, app.kubernetes.io/component: agent}
    spec:
      serviceAccountName: partywall-agent
      nodeSelector: {kubernetes.io/os: linux}
      # Its own taint among them: only a running agent can take that off.
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: partywall
          args:
            - agent
            - --node-name=$(NODE_NAME)
            - --host-root=/host
            - --aggregator=partywall-aggregator:9742
            - --config=/etc/partywall/config.yaml
            - --log-format=json
            - --plaintext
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
          resources:
            requests: {cpu: 5m, memory: 24Mi}
            limits: {memory: 64Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: config, mountPath: /etc/partywall, readOnly: true}
            - {name: proc, mountPath: /host/proc, readOnly: true}
            - {name: sys, mountPath: /host/sys, readOnly: true}
      volumes:
        - {name: config, configMap: {name: partywall}}
        - {name: proc, hostPath: {path: /proc}}
        - {name: sys, hostPath: {path: /sys}}
