apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base]

patches:
  - patch: |-
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: chute, namespace: chute}
      spec:
        template:
          spec:
            containers:
              - name: chute
                env:
                  - {name: DATACENTER, value: dc3}
