{{/* What values.schema.json could refuse, but not explain. */}}
{{- define "fleetrender.check" -}}
{{- include "fleetrender.readSettingsFile" . -}}
{{- $settings := .Values.settings -}}
{{- if not .Values.image.repository -}}
{{- fail "image.repository is required: build deploy/Dockerfile, push it, and name it here" -}}
{{- end -}}
{{- if not (dig "git" "url" "" $settings) -}}
{{- fail "settings.git.url is required: the repository that Argo CD syncs" -}}
{{- end -}}
{{- if not (or (hasKey .Values.secrets "database.url") (dig "database" "url" "" $settings)) -}}
{{- fail "the database's URL is required: under secrets, add database.url: {name: SECRET, key: KEY}" -}}
{{- end -}}
{{- range $setting := list "database.password" "git.token" "git.github_app.private_key" "git.ssh.key" "git.signing.ssh_key" "git.signing.gpg_key" "argo.token" "argo.webhook_secret" -}}
{{- $found := $settings -}}
{{- range splitList "." $setting }}{{ $found = get ($found | default dict) . }}{{ end -}}
{{- if $found -}}
{{- fail (printf "settings.%s would be stored in a ConfigMap: under secrets, add %s: {name: SECRET, key: KEY}" $setting $setting) -}}
{{- end -}}
{{- end -}}
{{- range $section := list "database" "git" -}}
{{- if regexMatch "^[a-z]+://[^/]*:[^/]*@" (dig $section "url" "" $settings) -}}
{{- fail (printf "settings.%s.url has a password, which would be stored in a ConfigMap: move it to secrets" $section) -}}
{{- end -}}
{{- end -}}
{{- if not (regexMatch "^(0\\.0\\.0\\.0|\\[::\\]):[1-9][0-9]*$" (dig "http" "listen" "" $settings)) -}}
{{- fail "settings.http.listen must be 0.0.0.0:PORT or [::]:PORT, since probes come to the pod's address" -}}
{{- end -}}
{{- if and .Values.alerts.enabled (not .Values.alerts.runbookUrl) -}}
{{- fail "alerts.runbookUrl is required: where the person on call can read docs/runbook.md" -}}
{{- end -}}
{{- end -}}
