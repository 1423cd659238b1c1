{{- if .Values.migration.enabled -}}
{{- include "fleetrender.readSettingsFile" . -}}
{{- $name := printf "%s-migrate" (include "fleetrender.name" .) -}}
{{- /* It gets nothing of git's, and a ConfigMap of its own, since a hook runs before the daemon's is there. */ -}}
{{- $settings := pick .Values.settings "database" "source" "fleet" "log" -}}
{{- $secrets := .Values.migration.secrets | default (pick .Values.secrets "database.url" "database.password") -}}
{{- $pod := dict "root" . "component" "migration" "configMap" $name "secrets" $secrets -}}
{{- $args := list "migrate" -}}
{{- range .Values.migration.grant }}{{ $args = concat $args (list "--grant" .) }}{{ end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "fleetrender.labels" . | nindent 4 }}
  annotations: {{- include "fleetrender.hook" -1 | nindent 4 }}
data: {{- include "fleetrender.files" (dict "settings" $settings "files" .Values.files) | nindent 2 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "fleetrender.labels" . | nindent 4 }}
  annotations: {{- include "fleetrender.hook" 0 | nindent 4 }}
spec:
  backoffLimit: 3
  activeDeadlineSeconds: {{ int .Values.migration.activeDeadlineSeconds }}
  template:
    metadata: {{- include "fleetrender.podMetadata" $pod | nindent 6 }}
    spec:
      restartPolicy: Never
      {{- include "fleetrender.podSpec" $pod | nindent 6 }}
      containers:
        - name: migrate
          args: {{ concat $args .Values.migration.extraArgs | toJson }}
          {{- include "fleetrender.container" $pod | nindent 10 }}
{{- end }}
