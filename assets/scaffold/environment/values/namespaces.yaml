# Over argo-source/namespaces/values.yaml, for every tenant of this environment.
labels:
  fleetrender.io/environment: __ENVIRONMENT__
