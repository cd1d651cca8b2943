apiVersion: v1
kind: ServiceAccount
metadata:
  name: partywall-aggregator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: partywall-aggregator
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch, patch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: partywall-aggregator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: partywall-aggregator}
subjects:
  - {kind: ServiceAccount, name: partywall-aggregator}
---
apiVersion: v1
kind: Service
metadata:
  name: partywall-aggregator
spec:
  # Headless, so that agents see the address of each replica.
  clusterIP: None
  selector: {app.kubernetes.io/name: partywall, app.kubernetes.io/component: aggregator}
  ports:
    - {name: http, port: 9741}
    - {name: grpc, port: 9742}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: partywall-aggregator
spec:
  # There is no leader election, and two aggregators could each spend a pool's budget.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: partywall, app.kubernetes.io/component: aggregator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: partywall, app.kubernetes.io/component: aggregator}
    spec:
      serviceAccountName: partywall-aggregator
      nodeSelector: {kubernetes.io/os: linux}
      containers:
        - name: aggregator
          image: partywall
          args:
            - aggregator
            - --config=/etc/partywall/config.yaml
            - --log-format=json
            - --plaintext
          ports:
            - {name: http, containerPort: 9741}
            - {name: grpc, containerPort: 9742}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 10
          resources:
            requests: {cpu: 10m, memory: 64Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: config, mountPath: /etc/partywall, readOnly: true}
      volumes:
        - {name: config, configMap: {name: partywall}}
