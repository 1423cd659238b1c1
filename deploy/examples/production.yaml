# A GitHub App, a daemon whose role owns nothing, and the full monitoring.
image:
  repository: registry.example.com/platform/fleetrender

settings:
  git:
    url: https://github.com/example/fleet.git
    path: production
    github_app: {id: 1234567, installation_id: 87654321}
  rollout:
    keys: [image]
  removal:
    grace: 3d
  guard:
    max_changes: 10%
    max_additions: 200
  redact: [database.host]

secrets:
  database.url: {name: fleetrender-database, key: url}
  git.github_app.private_key: {name: fleetrender-github, key: private-key}

migration:
  secrets:
    database.url: {name: fleetrender-database-owner, key: url}
  grant: [fleetrender]

podMonitor:
  enabled: true
  labels: {release: kube-prometheus-stack}

alerts:
  enabled: true
  labels: {release: kube-prometheus-stack}
  runbookUrl: https://github.com/example/fleetrender/blob/main/docs/runbook.md

dashboard:
  enabled: true
