# Synthetic: jobs that each ask for 7 CPUs.
apiVersion: batch/v1
kind: Job
metadata: {name: build, namespace: ci}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: builder, resources: {requests: {cpu: 7, memory: 24Gi}}}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: unit, namespace: ci}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: builder, resources: {requests: {cpu: 7, memory: 12Gi}}}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: e2e, namespace: ci}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: builder, resources: {requests: {cpu: 7, memory: 34Gi}}}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly, namespace: ci}
spec:
  schedule: 0 2 * * *
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers: [{name: main, image: builder, resources: {requests: {cpu: 7, memory: 40Gi}}}]
