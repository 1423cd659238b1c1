# Values for your chart, under every tenant's row. It is a template that sees the values.yaml of every layer:
#   replicaCount: {{ "{{ .replicas }}" }}
{}
