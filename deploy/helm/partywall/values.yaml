image:
  # None is published. docs/install.md says how to build one.
  repository: partywall
  # The chart's appVersion if empty.
  tag: ""
  # Such as sha256:...
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The product's own settings, which docs/configuration.md describes. The rights follow from them.
config:
  mode: taint

agent:
  # Read-only mounts of the host's /proc and /sys, and of each of config.disks.mounts.
  hostMounts: true
  # Reads NVMe log pages. It makes the agent root and privileged.
  nvmeLogs: false
  # No other process on a node should run as this user. docs/security.md says why.
  userId: 64741
  maxUnavailable: 10%
  resources:
    requests: {cpu: 5m, memory: 24Mi}
    limits: {memory: 64Mi}
  nodeSelector: {kubernetes.io/os: linux}
  podAnnotations: {}
  podLabels: {}

aggregator:
  replicas: 2
  # Serves the status page, which has no login, to whoever can reach the pod.
  openPage: false
  # The label and taint of a dedicated pool that it prefers. It also runs without one.
  systemPool: {key: agones.dev/agones-system, value: "true"}
  # For 100 nodes; docs/performance.md has the rest. Its memory grows with the cluster, so it has no limit.
  resources:
    requests: {cpu: 10m, memory: 32Mi}
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: []
  podAnnotations: {}
  podLabels: {}

# Of the PriorityClass that both roles have. To change it, delete the PriorityClass before the upgrade.
priority: 1000000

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

# Run `partywall cleanup` after an uninstall.
cleanupOnUninstall: true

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
