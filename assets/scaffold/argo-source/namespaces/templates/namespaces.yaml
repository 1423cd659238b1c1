{{- if not (kindIs "map" .Values.tenants) }}
{{- fail "the values have no `tenants`: give this chart a cluster's networking-values.yaml" }}
{{- end }}
{{- range $id, $tenant := .Values.tenants }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ required (printf "tenant %q has no namespace" $id) $tenant.namespace | quote }}
  labels: {{- toYaml $.Values.labels | nindent 4 }}
  annotations:
    argocd.argoproj.io/sync-wave: {{ int $.Values.wave | quote }}
    fleetrender.io/tenant: {{ quote $id }}
    {{- with $.Values.annotations }}{{ toYaml . | nindent 4 }}{{ end }}
{{- end }}
