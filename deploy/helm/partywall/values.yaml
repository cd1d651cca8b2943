global:
  # Takes the place of image.registry.
  imageRegistry: ""
  imagePullSecrets: []

nameOverride: ""
fullnameOverride: ""
# For every object and pod.
commonLabels: {}

image:
  # None is published. docs/install.md says how to build one.
  registry: ""
  repository: partywall
  # The chart's appVersion if empty.
  tag: ""
  # Such as sha256:...
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The product's own settings, which docs/reference/configuration.md describes. The rights follow from them.
config:
  mode: taint

agent:
  # Read-only mounts of the host's /proc and /sys, and of each of config.disks.mounts.
  hostMounts: true
  # Reads NVMe log pages. It makes the agent root and privileged.
  nvmeLogs: false
  # No other process on a node should run as this user: the agent could read its files through /proc.
  userId: 64741
  maxUnavailable: 10%
  resources:
    requests: {cpu: 5m, memory: 24Mi}
    limits: {memory: 64Mi}
  # Label a node that these three leave out with partywall.io/exclude=true, or it counts as silent.
  nodeSelector: {kubernetes.io/os: linux}
  # Fargate, virtual and excluded nodes are always left out.
  affinity: {}
  # Its own taint is always tolerated.
  tolerations:
    - operator: Exists
  podAnnotations: {}
  podLabels: {}
  podSecurityContext: {}
  # Each key replaces that of the container's own context.
  securityContext: {}
  # With `create: false` the rights go to the existing account of that name.
  serviceAccount: {create: true, name: "", annotations: {}}
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []

aggregator:
  replicas: 2
  # Serves the status page, which has no login, to whoever can reach the pod.
  openPage: false
  # The label and taint of a dedicated pool that it prefers. It also runs without one.
  systemPool: {key: agones.dev/agones-system, value: "true"}
  # For 100 nodes; docs/performance.md has the rest. Its memory grows with the cluster, so it has no limit.
  resources:
    requests: {cpu: 10m, memory: 48Mi}
  nodeSelector: {kubernetes.io/os: linux}
  affinity: {}
  tolerations: []
  podAnnotations: {}
  podLabels: {}
  podSecurityContext: {}
  # Each key replaces that of the container's own context.
  securityContext: {}
  # With `create: false` the rights go to the existing account of that name.
  serviceAccount: {create: true, name: "", annotations: {}}
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []

# Of the chart's PriorityClass, which never preempts. To change it, delete that class before the upgrade.
priority: 1000000
# An existing class to use instead.
priorityClassName: ""

# auto, true or false. On OpenShift the agent gets its own SCC, and other pods name no user.
openShift: auto

tls:
  # self-signed, secret or cert-manager. `none` turns off TLS and authentication, for development.
  source: self-signed
  # For `secret`. It has tls.crt, tls.key and ca.crt.
  secretName: ""
  # For `cert-manager`, such as {kind: ClusterIssuer, name: ours}. The chart makes a CA if empty.
  issuerRef: {}

# Confine each agent to its own Node, and the aggregator to directives and placeholders.
admissionPolicies: true
# Turn it off where a webhook rewrites the images of pods.
pinPlaceholderImage: true

networkPolicy:
  enabled: false
  # NetworkPolicy peers that may scrape /metrics, and that may call the gRPC port beside the agents.
  metricsFrom: []
  consumersFrom: []

# Run `partywall cleanup` after an uninstall. This and the next are Helm hooks, which `helm template` leaves out.
cleanupOnUninstall: true
# Run it after a change to mode observe too, which has no right to remove the marks from before.
cleanupOnObserve: true

# For the Prometheus Operator. `labels` are those that it selects the objects by.
podMonitor:
  enabled: false
  labels: {}
  interval: 15s
prometheusRule:
  enabled: false
  labels: {}
  # Added to each alert.
  alertLabels: {}
  # Names of alerts to leave out.
  disabled: []
  # Where you publish that page.
  runbookUrl: docs/runbook.md

# A ConfigMap, for Grafana's sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

# More objects for the release, each a map or a string. They may hold templates.
extraObjects: []
