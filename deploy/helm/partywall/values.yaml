image:
  # None is published. docs/install.md says how to build one.
  repository: partywall
  # The chart's appVersion if empty.
  tag: ""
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
  maxUnavailable: 10%
  resources:
    requests: {cpu: 5m, memory: 24Mi}
    limits: {memory: 64Mi}
  nodeSelector: {kubernetes.io/os: linux}
  podAnnotations: {}
  podLabels: {}

aggregator:
  replicas: 2
  # The label and taint of a dedicated pool that it prefers. It also runs without one.
  systemPool: {key: agones.dev/agones-system, value: "true"}
  # Its memory grows with the cluster's pods, so it has no limit.
  resources:
    requests: {cpu: 10m, memory: 32Mi}
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: []
  podAnnotations: {}
  podLabels: {}

# Of the PriorityClass that both roles have.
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

networkPolicy:
  enabled: false
  # NetworkPolicy peers that may scrape /metrics, and that may call the gRPC port beside the agents.
  metricsFrom: []
  consumersFrom: []

# Run `partywall cleanup` after an uninstall.
cleanupOnUninstall: true
