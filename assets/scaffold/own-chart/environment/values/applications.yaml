# Over argo-source/applications/values.yaml, for every tenant of this environment.
chart:
__CHART__
fleet:
  repoURL: "__REPO_URL__"
  branch: "__BRANCH__"
  folder: __FOLDER__
prefix: "__PREFIX__"
