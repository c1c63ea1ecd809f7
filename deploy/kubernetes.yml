# A service with the collector as its sidecar. Replace the two images: your own, and one in which
# uvtrace is installed.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  selector:
    matchLabels:
      app: shop
  template:
    metadata:
      labels:
        app: shop
      annotations:
        prometheus.io/scrape: 'true'
        prometheus.io/port: '9464'
    spec:
      # Stacks need a shared pid namespace. Without it, alerts give the phase and the queue.
      shareProcessNamespace: true
      securityContext: # One user for both containers.
        runAsUser: 1000
        runAsGroup: 1000
        runAsNonRoot: true
      volumes:
        - name: shim
          emptyDir: {}
        - name: rings
          emptyDir:
            medium: Memory
            sizeLimit: 128Mi
        - name: trace # Use a persistent volume to keep the trace after the pod has gone.
          emptyDir: {}
      initContainers:
        - name: copy-shim
          image: uvtrace:0.1.0
          command: [sh, -c, 'cp /usr/lib/*/libuvtrace.so /shim/']
          volumeMounts:
            - { name: shim, mountPath: /shim }
      containers:
        - name: shop
          image: shop:1.0.0
          env:
            - { name: LD_PRELOAD, value: /shim/libuvtrace.so }
            # Below the mount point, which every user may write to and so is refused.
            - { name: UVTRACE_DIR, value: /rings/private }
          volumeMounts:
            - { name: shim, mountPath: /shim, readOnly: true }
            - { name: rings, mountPath: /rings }
        - name: uvtrace
          image: uvtrace:0.1.0
          command: [uvtrace, collect, -o, /trace/uvtrace.db, --max-size, 256M, --metrics, '$(POD_IP):9464']
          env:
            - { name: UVTRACE_DIR, value: /rings/private }
            - name: POD_IP
              valueFrom:
                fieldRef: { fieldPath: status.podIP }
          ports:
            - { name: metrics, containerPort: 9464 }
          resources:
            requests: { cpu: 20m, memory: 64Mi }
          volumeMounts:
            - { name: rings, mountPath: /rings }
            - { name: trace, mountPath: /trace }
