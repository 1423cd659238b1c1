# Both sets make one Application for each cluster, from its networking file. One set for all tenants would have a
# status that grows with the fleet, and would take a person's file in tenants/ for one of fleetrender's.
# - preserveResourcesOnDeletion: losing a file, or the set itself, deletes nothing in a cluster.
# - manifest-generate-paths: a commit renders only the Applications whose files it touched. Argo CD 3.4.3
#   heeds it only if the repository's Secret says `type: git`.
# - allowEmpty: a cluster's last tenant can go.

# An Application for each tenant.
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: __PREFIX__applications
  namespace: argocd
spec:
  goTemplate: true
  goTemplateOptions: [missingkey=error]
  generators:
    - git:
        repoURL: "__REPO_URL__"
        revision: "__BRANCH__"
        files:
          - path: __FOLDER__/clusters/*/networking-values.yaml
  syncPolicy:
    preserveResourcesOnDeletion: true
  template:
    metadata:
      name: "__PREFIX__{{ .cluster }}-applications"
      labels:
        fleetrender.io/role: applications
        fleetrender.io/cluster: "{{ .cluster }}"
      annotations:
        argocd.argoproj.io/manifest-generate-paths: "/argo-source/applications;/__FOLDER__/values/applications.yaml;/{{ .path.path }}/{{ .path.filename }}"
    spec:
      project: default
      sources:
        - repoURL: "__SOURCE_URL__"
          targetRevision: "__BRANCH__"
          path: argo-source/applications
          helm:
            valueFiles:
              - $values/__FOLDER__/values/applications.yaml
              - "$values/{{ .path.path }}/{{ .path.filename }}"
        - repoURL: "__REPO_URL__"
          targetRevision: "__BRANCH__"
          ref: values
      destination:
        name: in-cluster
        namespace: argocd
      syncPolicy:
        automated: {prune: true, selfHeal: true, allowEmpty: true}
        syncOptions: [ServerSideApply=true, ApplyOutOfSyncOnly=true]
        retry: {limit: -1, refresh: true, backoff: {duration: 5s, factor: 2, maxDuration: 30s}}
---
# The tenants' Namespaces. Pruning here is what deletes a tenant.
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: __PREFIX__namespaces
  namespace: argocd
spec:
  goTemplate: true
  goTemplateOptions: [missingkey=error]
  generators:
    - git:
        repoURL: "__REPO_URL__"
        revision: "__BRANCH__"
        files:
          - path: __FOLDER__/clusters/*/networking-values.yaml
  syncPolicy:
    preserveResourcesOnDeletion: true
  template:
    metadata:
      name: "__PREFIX__{{ .cluster }}-namespaces"
      labels:
        fleetrender.io/role: namespaces
        fleetrender.io/cluster: "{{ .cluster }}"
      annotations:
        argocd.argoproj.io/manifest-generate-paths: "/argo-source/namespaces;/__FOLDER__/values/namespaces.yaml;/{{ .path.path }}/{{ .path.filename }}"
    spec:
      project: default
      sources:
        - repoURL: "__SOURCE_URL__"
          targetRevision: "__BRANCH__"
          path: argo-source/namespaces
          helm:
            valueFiles:
              - $values/__FOLDER__/values/namespaces.yaml
              - "$values/{{ .path.path }}/{{ .path.filename }}"
        - repoURL: "__REPO_URL__"
          targetRevision: "__BRANCH__"
          ref: values
      destination:
        name: "__PREFIX__{{ .cluster }}"
      syncPolicy:
        automated: {prune: true, selfHeal: true, allowEmpty: true}
        syncOptions: [ServerSideApply=true, ApplyOutOfSyncOnly=true]
        retry: {limit: -1, refresh: true, backoff: {duration: 5s, factor: 2, maxDuration: 30s}}
