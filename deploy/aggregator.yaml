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
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  # To remove the condition of a dead agent.
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
  # These two are used in mode rebalance only.
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [agones.dev], resources: [gameservers], verbs: [delete]}
  - apiGroups: [""]
    resources: [namespaces, persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch]
  - {apiGroups: [storage.k8s.io], resources: [csinodes], verbs: [list, watch]}
  - {apiGroups: [agones.dev], resources: [fleets, gameservers], verbs: [list, watch]}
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
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: partywall-aggregator
rules:
  # The right to create cannot be confined to a name.
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [partywall-ledger]
    verbs: [list, watch, update]
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [partywall-aggregator]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: partywall-aggregator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: partywall-aggregator}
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
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: partywall, app.kubernetes.io/component: aggregator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: partywall, app.kubernetes.io/component: aggregator}
    spec:
      serviceAccountName: partywall-aggregator
      nodeSelector: {kubernetes.io/os: linux}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: partywall, app.kubernetes.io/component: aggregator}
      containers:
        - name: aggregator
          image: partywall
          args:
            - aggregator
            - --config=/etc/partywall/config.yaml
            - --log-format=json
            - --plaintext
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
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
