# `tenants` has no default: a file that has lost the key must fail to render, and not delete every Application.

# The chart that deploys one tenant: a `path` in a git repository, or a `name` in a Helm or OCI repository.
# A row's routing.chartVersion takes the place of `version`.
chart: {repoURL: "", path: "", name: "", version: ""}

# Where fleetrender writes.
fleet: {repoURL: "", branch: "", folder: ""}

# Goes before the names of Applications and clusters, so that environments can share an Argo CD.
prefix: ""
project: default

# More of an Application's `helm`, such as `skipCrds: true` for a chart whose CRDs you install once.
helm: {}

syncPolicy:
  automated: {prune: true, selfHeal: true}
  # A tenant may sync before its Namespace exists. With refresh, a retry takes up the commit that mends it.
  # It keeps the chart's version, though, so the retries must end. These outlast Argo CD's poll of three minutes.
  retry: {limit: 12, refresh: true, backoff: {duration: 2s, factor: 2, maxDuration: 30s}}

# For fields that something else sets, as in an Application's spec.
ignoreDifferences: []
