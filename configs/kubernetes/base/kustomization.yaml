# Apply an overlay, not this: the overlay names the data centre.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: chute

resources:
  - namespace.yaml
  - statefulset.yaml
  - service.yaml
  - disruptionbudget.yaml
  - podmonitor.yaml # needs the Prometheus operator

images:
  - name: chute
    newName: registry.example.com/chute # where you have pushed the result of "make image"
    newTag: v0.0.0

configMapGenerator:
  - name: chute
    files: [chute.yaml]
    options:
      # chute reloads the mounted file, and keeps the old configuration if the new one
      # is faulty. A hash in the name would restart every pod instead.
      disableNameSuffixHash: true
