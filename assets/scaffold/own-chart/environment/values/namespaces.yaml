# Over argo-source/namespaces/values.yaml, for every tenant of this environment.
labels:
  fleetrender.io/environment: __ENVIRONMENT__
  # Make it `baseline` if the chart's Pods meet that standard.
  pod-security.kubernetes.io/enforce: null
