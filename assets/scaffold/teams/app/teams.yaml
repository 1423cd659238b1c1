# Creates the owner's project and root, from the files that `fleetrender apps` writes. That root does the rest.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: teams
  namespace: argocd
spec:
  project: default
  source:
    repoURL: "__REPO_URL__"
    targetRevision: "__BRANCH__"
    path: __FOLDER__/teams/apps
    directory:
      include: "{00_syn-project.yaml,01_rootapp.yaml}"
  destination:
    name: in-cluster
    namespace: argocd
  # The root syncs these two objects as well, and marks them as its own.
  ignoreDifferences:
    - {group: argoproj.io, kind: AppProject, jsonPointers: [/metadata/annotations, /metadata/labels]}
    - {group: argoproj.io, kind: Application, jsonPointers: [/metadata/annotations, /metadata/labels]}
  syncPolicy:
    automated: {prune: false, selfHeal: true}
    syncOptions: [ServerSideApply=true, ApplyOutOfSyncOnly=true]
