# The claim for checkpoints. It is apart from ps-node.yaml, and has none of its labels, so that
# deleting the servers by file, folder or label leaves it alone.
# One folder for all pods, so its storage class must offer ReadWriteMany.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: ps-node-checkpoints
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 50Gi}
