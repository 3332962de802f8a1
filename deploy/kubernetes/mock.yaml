# The mock, for docs/hosts.md. Every server flag is a ROSETTA_ variable.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: rosetta-mock
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 10Gi }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rosetta-mock
spec:
  replicas: 1
  # Two servers must not have the same files open.
  strategy: { type: Recreate }
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: rosetta-mock
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      # A Service's variables, such as ROSETTA_PORT, would be read as flags.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: mock
          # Replace it with your image. No public registry is asked for this name.
          image: localhost/rosetta-bench:local
          # So that a tag that was pushed again is used. For an image that you loaded into the
          # nodes yourself, use IfNotPresent.
          imagePullPolicy: Always
          command: [rosetta-mock]
          env:
            - { name: ROSETTA_STRATEGY, value: split }
            - { name: ROSETTA_DBS, value: "10" }
            - { name: ROSETTA_HOST, value: 0.0.0.0 }
            - { name: ROSETTA_ADMIN_PORT, value: "9090" }
            - { name: ROSETTA_STORE_DIR, value: /data/store }
          ports:
            - { name: api, containerPort: 8080 }
            - { name: admin, containerPort: 9090 }
          # No CPU limit, since throttling adds stalls of its own.
          resources:
            requests: { cpu: 500m, memory: 512Mi }
          # The admin thread answers even while a strategy starves the runtime. A probe of the API
          # would take an overloaded server out of the Service in the middle of a measurement.
          startupProbe:
            httpGet: &health { path: /health, port: admin }
            periodSeconds: 2
            failureThreshold: 900
          readinessProbe: &probe
            httpGet: *health
            timeoutSeconds: 5
          livenessProbe: *probe
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: data
          persistentVolumeClaim: { claimName: rosetta-mock }
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: rosetta-mock
spec:
  selector:
    app.kubernetes.io/name: rosetta-mock
  ports:
    - { name: api, port: 8080, targetPort: api }
    - { name: admin, port: 9090, targetPort: admin }
