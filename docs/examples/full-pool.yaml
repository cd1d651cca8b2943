# Synthetic: a full pool with local SSDs and one breached node.
apiVersion: v1
kind: Node
metadata:
  name: builds-1
  labels:
    cloud.google.com/gke-nodepool: builds
    partywall.io/isolation: breached
    partywall.io/local-ssd: "true"
    partywall.io/cause: cpu-steal
status:
  allocatable: {cpu: 7910m, memory: 28Gi, pods: 110}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: builds-2
  labels:
    cloud.google.com/gke-nodepool: builds
    partywall.io/isolation: ok
    partywall.io/local-ssd: "true"
status:
  allocatable: {cpu: 7910m, memory: 28Gi, pods: 110}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: logs-a
  namespace: kube-system
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: logs, uid: logs, controller: true}]
spec:
  nodeName: builds-2
  containers: [{name: main, resources: {requests: {cpu: 600m, memory: 1Gi}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: cache-0
  namespace: ci
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: cache, uid: cache, controller: true}]
spec:
  nodeName: builds-1
  containers: [{name: main, resources: {requests: {cpu: 1, memory: 4Gi}}}]
  nodeSelector: {partywall.io/local-ssd: "true"}
---
apiVersion: v1
kind: Pod
metadata:
  name: runner-1
  namespace: ci
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: runner, uid: runner, controller: true}]
spec:
  nodeName: builds-1
  containers: [{name: main, resources: {requests: {cpu: 3400m, memory: 8Gi}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: runner-2
  namespace: ci
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: runner, uid: runner, controller: true}]
spec:
  nodeName: builds-1
  containers: [{name: main, resources: {requests: {cpu: 3400m, memory: 8Gi}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: runner-3
  namespace: ci
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: runner, uid: runner, controller: true}]
spec:
  nodeName: builds-2
  containers: [{name: main, resources: {requests: {cpu: 3400m, memory: 8Gi}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: runner-4
  namespace: ci
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: runner, uid: runner, controller: true}]
spec:
  nodeName: builds-2
  containers: [{name: main, resources: {requests: {cpu: 3400m, memory: 8Gi}}}]
