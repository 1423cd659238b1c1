{{- if .Values.computeClass.enabled -}}
apiVersion: cloud.google.com/v1
kind: ComputeClass
metadata:
  name: {{ .Values.computeClass.name | quote }}
  annotations: {{- include "edge.customResourceWave" . | nindent 4 }}
spec: {{- toYaml .Values.computeClass.spec | nindent 2 }}
{{- end }}
