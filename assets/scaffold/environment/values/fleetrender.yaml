# Over argo-source/fleetrender/values.yaml.
image:
  # Where you pushed fleetrender's image.
  repository: registry.example.com/fleetrender

# Keep these the same as ../fleetrender.yaml.
settings:
  git:
    url: "__REPO_URL__"
    branch: "__BRANCH__"
    path: __FOLDER__
  source:
    schema: entry.schema.json
  rollout:
    keys: [image]
  removal:
    grace: 3d
  guard:
    max_changes: 25%
    max_additions: 200
  fleet:
    batches_per_cluster: __BATCHES_PER_CLUSTER__
    tenants_per_batch: __TENANTS_PER_BATCH__
#layers#   layers:
#layers#     dir: layers
#layers#     variables: {stage: __ENVIRONMENT__}
#hierarchy#   hierarchy:
#hierarchy#     dir: hierarchy

# Secrets for you to make in the namespace __PREFIX__fleetrender. For an SSH URL, give git.ssh.key and
# git.ssh.known_hosts in place of git.token.
secrets:
  database.url: {name: fleetrender-database, key: url}
  git.token: {name: fleetrender-git, key: token}
