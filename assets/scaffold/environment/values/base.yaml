# Over argo-source/base/values.yaml, for every tenant of this environment.
{}
