database:
  url: __DATABASE_URL__
  timeout: 10m
git:
  url: fleet.git
  cache_dir: cache
  max_pushes_per_minute: 0
rollout:
  keys: [image]
  # Short, so that the tour is. The defaults are 10m and 15m.
  soak: 1s
  deadline: 2s
  # There is no Argo CD here, so this view stands for your monitoring. It names whoever has version 2.12.
  gate: select tenant from errors
removal:
  grace: 3d
guard:
  max_changes: 25%
  max_additions: 200
http:
  listen: 127.0.0.1:0
