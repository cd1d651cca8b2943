apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - agent.yaml
  - aggregator.yaml
  - policies.yaml
  - on-call.yaml
  # Leave it out in mode observe.
  - taint.yaml
  # For mode rebalance:
  # - rebalance.yaml
  # For pools with makeRoom as well:
  # - make-room.yaml
  # For podMarks:
  # - pod-marks.yaml
  # For each remedy that is on:
  # - surge.yaml
  # - resize.yaml
  # - replace-node.yaml
configMapGenerator:
  - name: partywall
    namespace: partywall
    files: [config.yaml]
# No image is published. docs/install.md says how to build one.
images:
  - name: partywall
    newName: partywall
    newTag: 0.2.0
# A policy lets the aggregator create placeholders in that image alone.
replacements:
  - source: {kind: Deployment, name: partywall-aggregator, fieldPath: spec.template.spec.containers.0.image}
    targets:
      - select: {kind: ValidatingAdmissionPolicy, name: partywall-placeholder-image}
        fieldPaths: [spec.validations.0.expression]
        options: {delimiter: "'", index: 1}
