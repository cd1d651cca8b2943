# For a namespace that enforces the Pod Security level `restricted`. docs/install.md says which
# findings that costs.
agent:
  hostMounts: false
