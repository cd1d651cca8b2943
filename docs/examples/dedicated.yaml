# Synthetic: a pool for Agones' controllers and one for search, each with faults.
apiVersion: v1
kind: Node
metadata:
  name: shared-1
  labels:
    cloud.google.com/gke-nodepool: shared
    partywall.io/isolation: ok
status:
  allocatable: {cpu: 4, memory: 13Gi, pods: 110}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: system-1
  labels:
    cloud.google.com/gke-nodepool: system
    partywall.io/isolation: ok
    agones.dev/agones-system: "true"
spec:
  taints: [{key: agones.dev/agones-system, value: "true", effect: NoExecute}]
status:
  allocatable: {cpu: 2, memory: 6Gi, pods: 110}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: search-1
  labels:
    cloud.google.com/gke-nodepool: search
    partywall.io/isolation: ok
    dedicated: search
spec:
  taints: [{key: dedicated, value: search, effect: NoSchedule}]
status:
  allocatable: {cpu: 8, memory: 28Gi, pods: 110}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: search-2
  labels:
    cloud.google.com/gke-nodepool: search
    partywall.io/isolation: ok
    dedicated: search
status:
  allocatable: {cpu: 8, memory: 28Gi, pods: 110}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: controller-1
  namespace: agones-system
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: controller, uid: controller, controller: true}]
spec:
  nodeName: shared-1
  containers: [{name: main, resources: {requests: {cpu: 100m}}}]
  tolerations: [{key: agones.dev/agones-system, value: "true", effect: NoExecute}]
  affinity:
    nodeAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 1, preference: {matchExpressions: [{key: agones.dev/agones-system, operator: Exists}]}}
---
apiVersion: v1
kind: Pod
metadata:
  name: controller-2
  namespace: agones-system
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: controller, uid: controller, controller: true}]
spec:
  nodeName: system-1
  containers: [{name: main, resources: {requests: {cpu: 100m}}}]
  tolerations: [{key: agones.dev/agones-system, value: "true", effect: NoExecute}]
  affinity:
    nodeAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 1, preference: {matchExpressions: [{key: agones.dev/agones-system, operator: Exists}]}}
---
apiVersion: v1
kind: Pod
metadata:
  name: indexer-1
  namespace: shop
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: indexer, uid: indexer, controller: true}]
spec:
  nodeName: shared-1
  containers: [{name: main, resources: {requests: {cpu: 1}}}]
  tolerations: [{key: dedicated, value: search}]
---
apiVersion: v1
kind: Pod
metadata:
  name: debug-1
  namespace: tools
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: debug, uid: debug, controller: true}]
spec:
  nodeName: search-1
  containers: [{name: main, resources: {requests: {cpu: 100m}}}]
  tolerations: [{operator: Exists}]
