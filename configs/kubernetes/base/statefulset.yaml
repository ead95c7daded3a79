# chute stores nothing. It is a StatefulSet for the pods' lasting names, which let a
# restarted pod take its partitions back without a rebalance.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: chute
  labels:
    app.kubernetes.io/name: chute
spec:
  serviceName: chute
  replicas: 2
  podManagementPolicy: Parallel
  minReadySeconds: 10
  selector:
    matchLabels:
      app.kubernetes.io/name: chute
  template:
    metadata:
      labels:
        app.kubernetes.io/name: chute
    spec:
      terminationGracePeriodSeconds: 45 # DRAIN_TIMEOUT, and 15 s or more to leave the group
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: chute
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: chute
      containers:
        - name: chute
          image: chute
          args: [run, --config, /etc/chute/chute.yaml]
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: DRAIN_TIMEOUT
              value: 25s
            - name: MEMORY_LIMIT
              value: 1GiB
          resources:
            # No CPU limit: a backlog is worked off with whatever the node has to spare.
            requests:
              cpu: "1"
              memory: 1280Mi
            limits:
              memory: 1280Mi # a quarter above MEMORY_LIMIT
          ports:
            - name: admin
              containerPort: 9464
          # /healthz does not depend on Kafka or ClickHouse, so their outages restart nothing.
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 5
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          # Whole volumes, since a subPath is never updated.
          volumeMounts:
            - {name: config, mountPath: /etc/chute, readOnly: true}
            - {name: secrets, mountPath: /run/secrets/chute, readOnly: true}
      volumes:
        - name: config
          configMap:
            name: chute
        - name: secrets
          secret:
            secretName: chute
            defaultMode: 288 # 0440
