# Made from the chart by scripts/manifests.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: partywall-aggregator
  labels:
    app.kubernetes.io/component: aggregator
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
  namespace: "partywall"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: partywall
      app.kubernetes.io/component: aggregator
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: partywall-aggregator
  labels:
    app.kubernetes.io/component: aggregator
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
  namespace: "partywall"
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: partywall
      app.kubernetes.io/component: aggregator
  template:
    metadata:
      labels:
        app.kubernetes.io/component: aggregator
        app.kubernetes.io/name: partywall
      annotations:
    spec:
      serviceAccountName: "partywall-aggregator"
      automountServiceAccountToken: true
      priorityClassName: "partywall-no-preemption"
      enableServiceLinks: false
      imagePullSecrets: []
      nodeSelector: {"kubernetes.io/os":"linux"}
      tolerations: [{"key":"agones.dev/agones-system","value":"true"}]
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - preference:
              matchExpressions:
              - key: agones.dev/agones-system
                operator: In
                values:
                - "true"
            weight: 100
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: partywall
              app.kubernetes.io/component: aggregator
      containers:
        - name: aggregator
          image: "partywall:0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - aggregator
            - --config=/etc/partywall/config.yaml
            - --log-format=json
            - --self-signed=partywall-self-signed
            - --tls-name=partywall-aggregator.partywall.svc
            - --tls-name=partywall-aggregator.partywall
            - --tls-name=partywall-aggregator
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
            periodSeconds: 5
          resources: {"requests":{"cpu":"10m","memory":"48Mi"}}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
            runAsGroup: 65532
            runAsNonRoot: true
            runAsUser: 65532
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - {name: config, mountPath: /etc/partywall, readOnly: true}
      volumes:
        - {name: config, configMap: {name: partywall}}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "partywall-aggregator"
  namespace: "partywall"
  labels:
    app.kubernetes.io/component: aggregator
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: partywall-aggregator
  labels:
    app.kubernetes.io/component: aggregator
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - apiGroups: [""]
    resources: [namespaces, persistentvolumeclaims, persistentvolumes, pods, replicationcontrollers]
    verbs: [list, watch]
  - {apiGroups: [apps], resources: [replicasets, statefulsets], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes], verbs: [list, watch]}
  - {apiGroups: [agones.dev], resources: [fleets, gameservers, gameserversets], verbs: [list, watch]}
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: partywall-aggregator
  labels:
    app.kubernetes.io/component: aggregator
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: partywall-aggregator}
subjects:
  - {kind: ServiceAccount, name: "partywall-aggregator", namespace: "partywall"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: partywall-aggregator
  labels:
    app.kubernetes.io/component: aggregator
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
  namespace: "partywall"
rules:
  # Its own records. The right to create cannot be confined to a name.
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [partywall-history, partywall-exposures, partywall-notices], verbs: [list, watch, update]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [partywall-freeze], verbs: [list, watch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [partywall-aggregator], verbs: [get, update]}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: ["partywall-self-signed"]
    verbs: [get, update]
  - {apiGroups: [""], resources: [configmaps], resourceNames: [partywall-self-signed], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: partywall-aggregator
  labels:
    app.kubernetes.io/component: aggregator
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
  namespace: "partywall"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: partywall-aggregator}
subjects:
  - {kind: ServiceAccount, name: "partywall-aggregator", namespace: "partywall"}
---
apiVersion: v1
kind: Service
metadata:
  name: partywall-aggregator
  labels:
    app.kubernetes.io/component: aggregator
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
  namespace: "partywall"
spec:
  # Headless, since agents stream to every replica.
  clusterIP: None
  selector:
    app.kubernetes.io/name: partywall
    app.kubernetes.io/component: aggregator
  ports:
    - {name: http, port: 9741}
    - {name: grpc, port: 9742}
---
# The aggregator fills it. So the chart renders the same each time, and holds no key.
apiVersion: v1
kind: Secret
metadata:
  name: partywall-self-signed
  labels:
    app.kubernetes.io/component: self-signed
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
  namespace: "partywall"
---
# The aggregator publishes its certificate here for the agents. No pod mounts the Secret, since a
# kubelet may read all of a Secret that a pod of its node mounts.
apiVersion: v1
kind: ConfigMap
metadata:
  name: partywall-self-signed
  namespace: "partywall"
  labels:
    app.kubernetes.io/component: certificate
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
---
# Our own, since some providers confine the built-in classes to kube-system.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: partywall-no-preemption
  labels:
    app.kubernetes.io/component: priority
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
value: 1000000
preemptionPolicy: Never
description: Puts partywall's pods first in the scheduler's queue, and evicts nothing for them.
---
# The command line calls as this account, so that a person's own credentials never go to a pod.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: partywall-consumer
  labels:
    app.kubernetes.io/component: consumer
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
  namespace: "partywall"
automountServiceAccountToken: false
---
# Bind this to whoever may call QueryService.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: partywall-consumer
  labels:
    app.kubernetes.io/component: consumer
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
rules:
  - {apiGroups: [partywall.io], resources: [reports], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: partywall-consumer
  labels:
    app.kubernetes.io/component: consumer
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: partywall-consumer}
subjects:
  - {kind: ServiceAccount, name: "partywall-consumer", namespace: "partywall"}
---
# Bind this to people who may use `partywall status` and the status page.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: partywall-operator
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
  namespace: "partywall"
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list]}
  - {apiGroups: [""], resources: [pods/portforward], verbs: [get, create]}
  - {apiGroups: [""], resources: [serviceaccounts/token], resourceNames: [partywall-consumer], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [partywall-self-signed], verbs: [get]}
