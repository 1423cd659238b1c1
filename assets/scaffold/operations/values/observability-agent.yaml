# Over argo-source/observability-agent/values.yaml. It sends to the Mimir and Loki of ../optional/ unless
# metrics.url and logs.url name other stores.
{}
