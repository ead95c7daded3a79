# Gives each pod a name, such as chute-0.chute, at which its status can be read.
apiVersion: v1
kind: Service
metadata:
  name: chute
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: chute
  ports:
    - name: admin
      port: 9464
      targetPort: admin
