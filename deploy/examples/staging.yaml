# A deploy key, one database role, one replica, and clusters small enough to fill. Nobody is paged.
image:
  repository: registry.example.com/platform/fleetrender

replicas: 1

settings:
  git:
    url: git@github.com:example/fleet.git
    path: staging
  rollout:
    keys: [image]
    waves: [1, 100%]
    soak: 2m
  removal:
    grace: 1h
  guard:
    max_changes: 25%
    max_additions: 200
  fleet:
    batches_per_cluster: 2
    tenants_per_batch: 5

secrets:
  database.url: {name: fleetrender-database, key: url}
  git.ssh.key: {name: fleetrender-ssh, key: key}
  git.ssh.known_hosts: {name: fleetrender-ssh, key: known_hosts}

resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 256Mi}

podMonitor:
  enabled: true
  labels: {release: kube-prometheus-stack}
