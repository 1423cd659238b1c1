apiVersion: v1
kind: ResourceQuota
metadata:
  name: free
spec:
  hard:
    requests.cpu: "2"
    requests.memory: 4Gi
