# Three servers with TLS and tokens. Put your own image below. Then, for the namespace "default":
#
#   config/make-secrets.sh ~/ps-node-secrets '*.ps-node.default.svc.cluster.local' localhost
#   kubectl create secret generic ps-node \
#       --from-file=$HOME/ps-node-secrets/{node.pem,node.key,ca.pem,token,read-token}
#   kubectl apply -f config/kubernetes/storage -f config/kubernetes/ps-node.yaml
apiVersion: v1
kind: Service
metadata:
  name: ps-node
  labels: {app.kubernetes.io/name: ps-node}
spec:
  # Headless: clients and peers dial each pod by its own name.
  clusterIP: None
  # A pod is ready only once it has caught up. Peers and clients must find it long before that.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: ps-node}
  ports:
    - {name: rows, port: 7355}
    - {name: https, port: 8355}
    - {name: cluster, port: 17355}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: ps-node
  labels: {app.kubernetes.io/name: ps-node}
spec:
  serviceName: ps-node
  replicas: 3
  # The first pod waits for the other seeds, so they cannot wait for it to be ready.
  podManagementPolicy: Parallel
  minReadySeconds: 10
  selector:
    matchLabels: {app.kubernetes.io/name: ps-node}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ps-node}
    spec:
      # Otherwise a service named psnode would set PSNODE_ variables.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # Longer than --stop-timeout: a stopping node hands its roles over, and then syncs its log.
      terminationGracePeriodSeconds: 360
      # Copies on one machine would die together, so a pod that finds none to itself stays pending.
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: ps-node}
      securityContext:
        runAsNonRoot: true
        runAsUser: 7355
        runAsGroup: 7355
        fsGroup: 7355
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: ps-node
          image: registry.example.com/ps-node:0.1.0
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - {name: DOMAIN, value: "ps-node.$(NAMESPACE).svc.cluster.local"}
            - {name: PSNODE_NAME, value: "$(POD)"}
            - {name: PSNODE_HOST, value: "$(POD).$(DOMAIN)"}
            - {name: PSNODE_BIND_HOST, value: "0.0.0.0"}
            - name: PSNODE_SEEDS
              value: "ps-node-0.$(DOMAIN):7355,ps-node-1.$(DOMAIN):7355,ps-node-2.$(DOMAIN):7355"
            - {name: PSNODE_MIN_SERVERS, value: "3"}
            - {name: PSNODE_MEMORY, value: 4g}
            # The volume itself belongs to root. The node makes a private folder in it.
            - {name: PSNODE_DATA_DIR, value: /var/lib/ps-node/data/node}
            - {name: PSNODE_CHECKPOINT_DIR, value: /var/lib/ps-node/checkpoints}
            - {name: PSNODE_CHECKPOINT_INTERVAL, value: 30m}
            - {name: PSNODE_TLS_CERT, value: /etc/ps-node/node.pem}
            - {name: PSNODE_TLS_KEY, value: /etc/ps-node/node.key}
            - {name: PSNODE_TLS_CA, value: /etc/ps-node/ca.pem}
            - {name: PSNODE_TOKEN_FILE, value: /etc/ps-node/token}
            - {name: PSNODE_READ_TOKEN_FILE, value: /etc/ps-node/read-token}
          ports:
            - {name: rows, containerPort: 7355}
            - {name: https, containerPort: 8355}
            - {name: cluster, containerPort: 17355}
          # No limit on processor time: a throttled node misses heartbeats.
          resources:
            requests: {cpu: "2", memory: 8Gi}
            limits: {memory: 8Gi}
          # A node looks through its log before it answers. This allows 15 minutes for that.
          startupProbe:
            httpGet: {path: /health/live, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 450
          livenessProbe:
            httpGet: {path: /health/live, port: https, scheme: HTTPS}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # Ready means that every shard has its copies again, so the next pod may go.
          readinessProbe:
            httpGet: {path: /health/ready, port: https, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secrets, mountPath: /etc/ps-node, readOnly: true}
            - {name: data, mountPath: /var/lib/ps-node/data}
            - {name: checkpoints, mountPath: /var/lib/ps-node/checkpoints}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: secrets
          secret: {secretName: ps-node, defaultMode: 0440}
        - name: checkpoints
          persistentVolumeClaim: {claimName: ps-node-checkpoints}
        - name: tmp
          emptyDir: {}
  # Each pod's own disk, which outlives the pod and this StatefulSet. A scheduler needs a small one too.
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        # Seven times PSNODE_MEMORY or more.
        resources:
          requests: {storage: 32Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ps-node
  labels: {app.kubernetes.io/name: ps-node}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: ps-node}
---
# Anyone may try the two ports that ask for a token. Only nodes reach the cluster port.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ps-node
  labels: {app.kubernetes.io/name: ps-node}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: ps-node}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 7355}, {port: 8355}]
    - ports: [{port: 17355}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: ps-node}
