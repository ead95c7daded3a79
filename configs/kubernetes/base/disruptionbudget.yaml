apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: chute
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow # a pod that moves nothing must not block a node's drain
  selector:
    matchLabels:
      app.kubernetes.io/name: chute
