{{- if not (kindIs "map" .Values.tenants) }}
{{- fail "the values have no `tenants`: give this chart a cluster's networking-values.yaml" }}
{{- end }}
{{- $chart := .Values.chart }}
{{- $fleet := .Values.fleet }}
{{- range $id, $tenant := .Values.tenants }}
{{- $file := printf "%s/clusters/%s/tenants/%s.yaml" $fleet.folder $.Values.cluster $tenant.namespace | trimPrefix "/" }}
{{- $watched := list (printf "/%s" $file) }}
{{- with $chart.path }}{{ $watched = append $watched (printf "/%s" .) }}{{ end }}
---
# It has no finalizer, so only the deletion of its Namespace deletes a tenant.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  # Named after its destination, because an Application that gets another one leaves its old objects behind.
  name: {{ printf "%s.%s%s" $tenant.namespace $.Values.prefix $.Values.cluster | quote }}
  namespace: {{ quote $.Release.Namespace }}
  labels:
    fleetrender.io/role: tenant
    fleetrender.io/cluster: {{ quote $.Values.cluster }}
  annotations:
    argocd.argoproj.io/sync-wave: "0"
    argocd.argoproj.io/manifest-generate-paths: {{ join ";" $watched | quote }}
    fleetrender.io/tenant: {{ quote $id }}
spec:
  project: {{ quote $.Values.project }}
  sources:
    - repoURL: {{ quote $chart.repoURL }}
      targetRevision: {{ $tenant.chartVersion | default $chart.version | quote }}
      {{- if $chart.path }}
      path: {{ quote $chart.path }}
      {{- else }}
      chart: {{ quote $chart.name }}
      {{- end }}
      helm:
        releaseName: {{ $tenant.release | default ($tenant.namespace | trunc 53 | trimAll "-") | quote }}
        {{- with omit $.Values.helm "releaseName" "valueFiles" }}{{ toYaml . | nindent 8 }}{{ end }}
        valueFiles:
          - {{ printf "$values/%s" $file | quote }}
    - repoURL: {{ quote $fleet.repoURL }}
      targetRevision: {{ quote $fleet.branch }}
      ref: values
  destination:
    name: {{ printf "%s%s" $.Values.prefix $.Values.cluster | quote }}
    namespace: {{ quote $tenant.namespace }}
  syncPolicy: {{- toYaml $.Values.syncPolicy | nindent 4 }}
  {{- with $.Values.ignoreDifferences }}
  ignoreDifferences: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
