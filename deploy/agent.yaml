# Made from the chart by scripts/manifests.
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: partywall-agent
  labels:
    app.kubernetes.io/component: agent
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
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
        app.kubernetes.io/component: agent
        app.kubernetes.io/name: partywall
    spec:
      serviceAccountName: "partywall-agent"
      automountServiceAccountToken: true
      priorityClassName: "partywall-no-preemption"
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      imagePullSecrets: []
      nodeSelector: {"kubernetes.io/os":"linux"}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: eks.amazonaws.com/compute-type
                operator: NotIn
                values:
                - fargate
              - key: type
                operator: NotIn
                values:
                - virtual-kubelet
              - key: partywall.io/exclude
                operator: NotIn
                values:
                - "true"
      tolerations:
        # Only a running agent can take its taint off.
        - {key: status-taint.cluster-autoscaler.kubernetes.io/partywall, operator: Exists}
        - operator: Exists
      containers:
        - name: agent
          image: "partywall:0.2.0"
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
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
            runAsGroup: 64741
            runAsNonRoot: true
            runAsUser: 64741
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - {name: config, mountPath: /etc/partywall, readOnly: true}
            - {name: ca, mountPath: /var/run/partywall/ca, readOnly: true}
            - {name: token, mountPath: /var/run/partywall/token, readOnly: true}
            - {name: proc, mountPath: "/host/proc", readOnly: true, recursiveReadOnly: IfPossible}
            - {name: sys, mountPath: "/host/sys", readOnly: true, recursiveReadOnly: IfPossible}
      volumes:
        - {name: config, configMap: {name: partywall}}
        - {name: ca, configMap: {name: partywall-self-signed}}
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
  name: "partywall-agent"
  namespace: "partywall"
  labels:
    app.kubernetes.io/component: agent
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: partywall-agent
  labels:
    app.kubernetes.io/component: agent
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [partywall.io], resources: [reports], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: partywall-agent
  labels:
    app.kubernetes.io/component: agent
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: partywall-agent}
subjects:
  - {kind: ServiceAccount, name: "partywall-agent", namespace: "partywall"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: partywall-agent
  labels:
    app.kubernetes.io/component: agent
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
  namespace: "partywall"
rules:
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: partywall-agent
  labels:
    app.kubernetes.io/component: agent
    app.kubernetes.io/instance: partywall
    app.kubernetes.io/name: partywall
  namespace: "partywall"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: partywall-agent}
subjects:
  - {kind: ServiceAccount, name: "partywall-agent", namespace: "partywall"}
