{{- range $id, $entry := .Values.tenants }}
{{- /* mergeOverwrite, unlike `default`, keeps a tenant's zero replicas. */}}
{{- $tenant := mergeOverwrite (pick $.Values "env" "api" "deriver" | deepCopy) $entry }}
{{- $context := dict "id" $id "tenant" $tenant "values" $.Values }}
{{- if $.Values.ownNamespace }}
---
{{ include "base.namespace" $context }}
{{- end }}
{{- range list "base.networkPolicy" "base.secrets" "base.service" "base.api" "base.deriver" }}
---
{{ include . $context }}
{{- end }}
{{- end }}
