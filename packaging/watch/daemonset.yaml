# Set the image, which the Containerfile builds, and the names to watch.
# Its namespace must allow privileged pods: the Pod Security levels baseline and restricted do not.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: tracer
  labels: {app.kubernetes.io/name: tracer}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: tracer}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tracer}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector: {kubernetes.io/os: linux}
      containers:
        - name: tracer
          image: tracer:latest
          args: [--name=postgres, --name=nginx, --json, "--listen=0.0.0.0:9464"]
          env:
            - name: NODE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: OTEL_RESOURCE_ATTRIBUTES
              value: host.name=$(NODE),k8s.node.name=$(NODE)
          ports:
            - {name: metrics, containerPort: 9464}
          readinessProbe:
            httpGet: {path: /metrics, port: metrics}
          # Only a privileged container sees the node's cgroups under their full names.
          securityContext: {privileged: true, readOnlyRootFilesystem: true}
          resources:
            requests: {cpu: 10m, memory: 128Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: incidents, mountPath: /var/lib/tracer}
      volumes:
        - name: incidents
          hostPath: {path: /var/lib/tracer/kubernetes, type: DirectoryOrCreate}
