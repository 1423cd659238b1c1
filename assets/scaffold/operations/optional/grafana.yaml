# Dashboards. To switch it on, read values/grafana.yaml and move this file to app/.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: grafana
  namespace: argocd
spec:
  project: default
  sources:
    - repoURL: https://grafana.github.io/helm-charts
      chart: grafana
      targetRevision: 9.2.10
      helm:
        valueFiles:
          - $values/__FOLDER__/values/grafana.yaml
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
