apiVersion: v1
kind: Namespace
metadata:
  name: chute
  labels:
    pod-security.kubernetes.io/enforce: restricted
