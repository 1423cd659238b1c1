# Logs and metrics from each node of the operations cluster.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: observability-agent
  namespace: argocd
  annotations:
    argocd.argoproj.io/manifest-generate-paths: /argo-source/observability-agent;/__FOLDER__/values/observability-agent.yaml
spec:
  project: default
  sources:
    - repoURL: "__SOURCE_URL__"
      targetRevision: "__BRANCH__"
      path: argo-source/observability-agent
      helm:
        valueFiles:
          - $values/__FOLDER__/values/observability-agent.yaml
    - repoURL: "__REPO_URL__"
      targetRevision: "__BRANCH__"
      ref: values
  destination:
    name: in-cluster
    namespace: observability
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [ServerSideApply=true, CreateNamespace=true]
    retry: {limit: -1, refresh: true, backoff: {duration: 5s, factor: 2, maxDuration: 30s}}
