# Two replicas that serve the model of ps-node.yaml's cluster, with only its read-only token. Their
# service's name must be in the certificate. For the namespace "default":
#
#   config/make-secrets.sh ~/ps-node-secrets '*.ps-node.default.svc.cluster.local' \
#       ps-node-replica.default.svc.cluster.local localhost
#   kubectl create secret generic ps-node-replica \
#       --from-file=$HOME/ps-node-secrets/{node.pem,node.key,ca.pem,read-token}
#   kubectl apply -f config/kubernetes/replicas.yaml
#
# A certificate from the cluster's authority also lets its holder join as a member. Where that
# matters, give replicas one from another authority: --tls-ca only says whom they trust.
apiVersion: v1
kind: Service
metadata:
  name: ps-node-replica
  labels: {app.kubernetes.io/name: ps-node-replica}
spec:
  # Replicas follow a restore at different moments, so all of a client's connections go to one.
  sessionAffinity: ClientIP
  selector: {app.kubernetes.io/name: ps-node-replica}
  ports:
    - {name: rows, port: 7355}
    - {name: https, port: 8355}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ps-node-replica
  labels: {app.kubernetes.io/name: ps-node-replica}
spec:
  replicas: 2
  # An old pod goes only once a new one has caught up.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: ps-node-replica}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ps-node-replica}
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 7355
        runAsGroup: 7355
        fsGroup: 7355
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
            - {name: PSNODE_ROLE, value: replica}
            - {name: PSNODE_NAME, value: "$(POD)"}
            - {name: PSNODE_HOST, value: "ps-node-replica.$(NAMESPACE).svc.cluster.local"}
            - {name: PSNODE_BIND_HOST, value: "0.0.0.0"}
            - name: PSNODE_SEEDS
              value: "ps-node-0.$(DOMAIN):7355,ps-node-1.$(DOMAIN):7355,ps-node-2.$(DOMAIN):7355"
            # Twice the model, since a restored one is loaded beside the one that is served.
            - {name: PSNODE_MEMORY, value: 4g}
            - {name: PSNODE_TLS_CERT, value: /etc/ps-node/node.pem}
            - {name: PSNODE_TLS_KEY, value: /etc/ps-node/node.key}
            - {name: PSNODE_TLS_CA, value: /etc/ps-node/ca.pem}
            - {name: PSNODE_READ_TOKEN_FILE, value: /etc/ps-node/read-token}
          ports:
            - {name: rows, containerPort: 7355}
            - {name: https, containerPort: 8355}
          resources:
            requests: {cpu: "2", memory: 6Gi}
            limits: {memory: 6Gi}
          livenessProbe:
            httpGet: {path: /health/live, port: https, scheme: HTTPS}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # Ready once it has caught up, and from then on, even while the cluster is away.
          readinessProbe:
            httpGet: {path: /health/ready, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secrets, mountPath: /etc/ps-node, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: secrets
          secret: {secretName: ps-node-replica, defaultMode: 0440}
        - name: tmp
          emptyDir: {}
