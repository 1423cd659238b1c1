{{- /* What each tenant inherits. It is here and not with the batch, so that it is pruned, and outlasts a move. */}}
{{- with .Values.fleetrender }}
{{- $section := . }}
{{- range $id, $policy := .inherits }}
{{- range $name := index $section.policies $policy }}
{{- $object := deepCopy (index $section.objects $name) }}
{{- $wave := dict "argocd.argoproj.io/sync-wave" (toString (int $.Values.policyWave)) }}
{{- $_ := set $object.metadata "namespace" (index $.Values.tenants $id).namespace }}
{{- $_ := set $object.metadata "annotations" (merge (default dict $object.metadata.annotations) $wave) }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
{{- end }}
