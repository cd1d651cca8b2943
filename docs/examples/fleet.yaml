# Synthetic: a Distributed fleet of six, all on one of two nodes.
apiVersion: v1
kind: Node
metadata:
  name: games-1
  labels:
    cloud.google.com/gke-nodepool: games
    partywall.io/isolation: ok
status:
  allocatable: {cpu: 16, memory: 60Gi, pods: 110}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: games-2
  labels:
    cloud.google.com/gke-nodepool: games
    partywall.io/isolation: ok
status:
  allocatable: {cpu: 4, memory: 13Gi, pods: 110}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: agones.dev/v1
kind: Fleet
metadata: {name: arena, namespace: play}
spec: {scheduling: Distributed}
---
apiVersion: agones.dev/v1
kind: GameServer
metadata:
  name: arena-1
  namespace: play
  uid: arena-1
  labels: {agones.dev/fleet: arena}
  ownerReferences: [{apiVersion: agones.dev/v1, kind: GameServerSet, name: arena, uid: arena, controller: true}]
status: {state: Allocated}
---
apiVersion: v1
kind: Pod
metadata:
  name: arena-1
  namespace: play
  ownerReferences: [{apiVersion: agones.dev/v1, kind: GameServer, name: arena-1, uid: arena-1, controller: true}]
spec:
  nodeName: games-1
  containers: [{name: main, resources: {requests: {memory: 64Mi}}}]
---
apiVersion: agones.dev/v1
kind: GameServer
metadata:
  name: arena-2
  namespace: play
  uid: arena-2
  labels: {agones.dev/fleet: arena}
  ownerReferences: [{apiVersion: agones.dev/v1, kind: GameServerSet, name: arena, uid: arena, controller: true}]
status: {state: Ready}
---
apiVersion: v1
kind: Pod
metadata:
  name: arena-2
  namespace: play
  ownerReferences: [{apiVersion: agones.dev/v1, kind: GameServer, name: arena-2, uid: arena-2, controller: true}]
spec:
  nodeName: games-1
  containers: [{name: main, resources: {requests: {memory: 64Mi}}}]
---
apiVersion: agones.dev/v1
kind: GameServer
metadata:
  name: arena-3
  namespace: play
  uid: arena-3
  labels: {agones.dev/fleet: arena}
  ownerReferences: [{apiVersion: agones.dev/v1, kind: GameServerSet, name: arena, uid: arena, controller: true}]
status: {state: Ready}
---
apiVersion: v1
kind: Pod
metadata:
  name: arena-3
  namespace: play
  ownerReferences: [{apiVersion: agones.dev/v1, kind: GameServer, name: arena-3, uid: arena-3, controller: true}]
spec:
  nodeName: games-1
  containers: [{name: main, resources: {requests: {memory: 64Mi}}}]
---
apiVersion: agones.dev/v1
kind: GameServer
metadata:
  name: arena-4
  namespace: play
  uid: arena-4
  labels: {agones.dev/fleet: arena}
  ownerReferences: [{apiVersion: agones.dev/v1, kind: GameServerSet, name: arena, uid: arena, controller: true}]
status: {state: Reserved}
---
apiVersion: v1
kind: Pod
metadata:
  name: arena-4
  namespace: play
  ownerReferences: [{apiVersion: agones.dev/v1, kind: GameServer, name: arena-4, uid: arena-4, controller: true}]
spec:
  nodeName: games-1
  containers: [{name: main, resources: {requests: {memory: 64Mi}}}]
---
apiVersion: agones.dev/v1
kind: GameServer
metadata:
  name: arena-5
  namespace: play
  uid: arena-5
  labels: {agones.dev/fleet: arena}
  ownerReferences: [{apiVersion: agones.dev/v1, kind: GameServerSet, name: arena, uid: arena, controller: true}]
status: {state: Ready}
---
apiVersion: v1
kind: Pod
metadata:
  name: arena-5
  namespace: play
  ownerReferences: [{apiVersion: agones.dev/v1, kind: GameServer, name: arena-5, uid: arena-5, controller: true}]
spec:
  nodeName: games-1
  containers: [{name: main, resources: {requests: {memory: 64Mi}}}]
---
apiVersion: agones.dev/v1
kind: GameServer
metadata:
  name: arena-6
  namespace: play
  uid: arena-6
  labels: {agones.dev/fleet: arena}
  ownerReferences: [{apiVersion: agones.dev/v1, kind: GameServerSet, name: arena, uid: arena, controller: true}]
status: {state: Ready}
---
apiVersion: v1
kind: Pod
metadata:
  name: arena-6
  namespace: play
  ownerReferences: [{apiVersion: agones.dev/v1, kind: GameServer, name: arena-6, uid: arena-6, controller: true}]
spec:
  nodeName: games-1
  containers: [{name: main, resources: {requests: {memory: 64Mi}}}]
