# For the daemon and for every command.
git:
  url: "__REPO_URL__"
  branch: "__BRANCH__"
  path: __FOLDER__
files:
  layout: tenant
__STOPPED__
rollout:
  keys: [__IMAGE_KEYS__, routing.chartVersion]
removal:
  grace: 3d
guard:
  max_changes: 25%
  max_additions: 200
#layers# layers:
#layers#   dir: layers
#layers#   variables: {stage: __ENVIRONMENT__}
#hierarchy# hierarchy:
#hierarchy#   dir: hierarchy
source:
__SOURCE__
