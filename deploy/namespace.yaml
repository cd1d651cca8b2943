apiVersion: v1
kind: Namespace
metadata:
  name: partywall
  labels:
    # The agent has read-only host mounts, which the baseline level forbids.
    pod-security.kubernetes.io/enforce: privileged
