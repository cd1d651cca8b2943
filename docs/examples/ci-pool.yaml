# Synthetic: three CI nodes of 12 CPUs and 52 GiB.
apiVersion: v1
kind: Node
metadata:
  name: ci-1
  labels:
    cloud.google.com/gke-nodepool: ci
    partywall.io/isolation: ok
status:
  capacity: {cpu: 12, memory: 52Gi}
  allocatable: {cpu: 11900m, memory: 48400Mi, pods: 110}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: ci-2
  labels:
    cloud.google.com/gke-nodepool: ci
    partywall.io/isolation: ok
status:
  capacity: {cpu: 12, memory: 52Gi}
  allocatable: {cpu: 11900m, memory: 48400Mi, pods: 110}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: ci-3
  labels:
    cloud.google.com/gke-nodepool: ci
    partywall.io/isolation: ok
status:
  capacity: {cpu: 12, memory: 52Gi}
  allocatable: {cpu: 11900m, memory: 48400Mi, pods: 110}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: logs-a
  namespace: kube-system
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: logs, uid: logs, controller: true}]
spec:
  nodeName: ci-1
  containers: [{name: main, resources: {requests: {cpu: 350m, memory: 400Mi}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: metrics-a
  namespace: kube-system
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: metrics, uid: metrics, controller: true}]
spec:
  nodeName: ci-1
  containers: [{name: main, resources: {requests: {cpu: 250m, memory: 200Mi}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: network-policy-a
  namespace: kube-system
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: network-policy, uid: network-policy, controller: true}]
spec:
  nodeName: ci-1
  containers: [{name: main, resources: {requests: {cpu: 400m, memory: 200Mi}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: cache-0
  namespace: ci
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: cache, uid: cache, controller: true}]
spec:
  nodeName: ci-1
  containers: [{name: main, resources: {requests: {cpu: 2, memory: 16Gi}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: lint-x7
  namespace: ci
  ownerReferences: [{apiVersion: batch/v1, kind: Job, name: lint, uid: lint, controller: true}]
spec:
  nodeName: ci-2
  containers: [{name: main, resources: {requests: {cpu: 4, memory: 16Gi}}}]
