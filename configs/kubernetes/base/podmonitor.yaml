apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: chute
spec:
  jobLabel: app.kubernetes.io/name # job="chute"
  selector:
    matchLabels:
      app.kubernetes.io/name: chute
  podMetricsEndpoints:
    - port: admin
      path: /metrics
      interval: 15s
