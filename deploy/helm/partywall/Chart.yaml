apiVersion: v2
name: partywall
description: Finds noisy neighbours on Kubernetes nodes, names the cause, and keeps new pods away
type: application
version: 0.3.0
appVersion: 0.2.0
# For admission policies, and for the node's name in a token.
kubeVersion: ">=1.30.0-0"
keywords: [noisy-neighbour, steal, daemonset]
annotations:
  artifacthub.io/category: monitoring-logging
  artifacthub.io/license: Apache-2.0
  artifacthub.io/prerelease: "true"
