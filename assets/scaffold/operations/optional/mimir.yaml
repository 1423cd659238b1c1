# The central store of metrics. To switch it on, read values/mimir.yaml and move this file to app/.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: mimir
  namespace: argocd
spec:
  project: default
  sources:
    - repoURL: https://grafana.github.io/helm-charts
      chart: mimir-distributed
      targetRevision: 6.1.0
      helm:
        valueFiles:
          - $values/__FOLDER__/values/mimir.yaml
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
