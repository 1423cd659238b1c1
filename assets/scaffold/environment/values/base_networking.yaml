# Over argo-source/base_networking/values.yaml, for every cluster of this environment.
{}
