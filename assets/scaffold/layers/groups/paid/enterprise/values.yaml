# A layer matches the whole group, so paid/values.yaml does not apply here.
replicas: 3
