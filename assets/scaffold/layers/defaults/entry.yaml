# Part of every tenant's entry. It sees the values.yaml of every layer, later ones too.
api:
  replicas: {{ .replicas }}
env:
  LOG_LEVEL: {{ .logLevel | quote }}
