pools:
  builds:
    maxNodes: 2
  isolated:
    kind: sole-tenant
    shape: {cpu: 8, memory: 32Gi, localSsds: 0}
    maxNodes: 4
    makeRoom: true
