apiVersion: v1
kind: ResourceQuota
metadata:
  name: paid
spec:
  hard:
    requests.cpu: "16"
    requests.memory: 64Gi
