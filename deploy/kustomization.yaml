apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: partywall
resources:
  - namespace.yaml
  - agent.yaml
  - aggregator.yaml
  # For pools with makeRoom:
  # - make-room.yaml
configMapGenerator:
  - name: partywall
    files: [config.yaml]
# No image is published. Set newName to one that has the binary as its entrypoint.
images:
  - name: partywall
    newName: partywall
    newTag: 0.1.0
