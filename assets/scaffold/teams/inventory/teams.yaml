# Who has which Application. After a change here, run this in the repository's root, and commit what it writes:
#   fleetrender apps --inventory __FOLDER__/inventory/*.yaml --repo-url "__REPO_URL__" --out __FOLDER__/teams
applications:
  - fleetrender
  - observability-agent

parameters:
  syn:
    # Has whatever no other team lists.
    owner: platform
    teams:
      observability:
        instances:
          - observability-agent
  argocd:
    namespace: argocd
  _apps:
    path: __FOLDER__/teams
    revision: "__BRANCH__"
