{{- /* Takes `root`, the alert's `key` in the values, its `anchor` in the runbook, `expr` and `summary`. */ -}}
{{- define "fleetrender.alert" -}}
{{- $alerts := .root.Values.alerts -}}
{{- $alert := get $alerts .key -}}
{{- if $alert.enabled }}
        - alert: Fleetrender{{ title .key }}
          expr: {{ quote .expr }}
          for: {{ $alert.for }}
          labels:
            severity: {{ quote $alert.severity }}
            namespace: {{ quote .root.Release.Namespace }}
            release: {{ quote .root.Release.Name }}
          annotations:
            summary: {{ quote .summary }}
            runbook_url: {{ printf "%s#%s" $alerts.runbookUrl .anchor | quote }}
{{- end -}}
{{- end -}}

{{- if .Values.alerts.enabled -}}
{{- $name := include "fleetrender.name" . -}}
{{- $alerts := .Values.alerts -}}
{{- $ours := $alerts.selector | default (printf "job=\"%s/%s\"" .Release.Namespace $name) -}}
{{- /* A pause is somebody's decision, and has an alert of its own. */ -}}
{{- $paused := printf "max(fleetrender_paused{%s}) == 1" $ours -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- merge (include "fleetrender.labels" . | fromYaml) $alerts.labels | toYaml | nindent 4 }}
  annotations: {{- include "fleetrender.wave" 0 | nindent 4 }}
spec:
  groups:
    - name: fleetrender
      rules:
        {{- include "fleetrender.alert" (dict "root" . "key" "noSuccessfulPass" "anchor" "no-successful-pass"
          "expr" (printf "time() - max(fleetrender_last_success_timestamp_seconds{%s}) > %d unless %s" $ours (int $alerts.noSuccessfulPass.seconds) $paused)
          "summary" (printf "No pass has succeeded for over %s." (duration (int64 $alerts.noSuccessfulPass.seconds)))) }}
        {{- include "fleetrender.alert" (dict "root" . "key" "oldRequest" "anchor" "an-old-request"
          "expr" (printf "max(fleetrender_oldest_request_age_seconds{%s}) > %d unless %s" $ours (int $alerts.oldRequest.seconds) $paused)
          "summary" "A change has waited {{ $value | humanizeDuration }} to reach git.") }}
        {{- include "fleetrender.alert" (dict "root" . "key" "noLeader" "anchor" "no-leader"
          "expr" (printf "absent(fleetrender_leader{%s} == 1)" $ours)
          "summary" "No replica holds the lease, or none is scraped.") }}
        {{- include "fleetrender.alert" (dict "root" . "key" "heldTenants" "anchor" "held-tenants"
          "expr" (printf "max(fleetrender_held_tenants{%s}) + max(fleetrender_held_files{%s}) > 0" $ours $ours)
          "summary" "Tenants or files that are held and wait for a person: {{ $value }}.") }}
        {{- include "fleetrender.alert" (dict "root" . "key" "haltedRollout" "anchor" "a-halted-rollout"
          "expr" (printf "max(fleetrender_rollout_status{%s, status=~\"halted|reverted\"}) == 1 or max(fleetrender_rollout_tenants{%s, stage=\"barred\"}) > 0" $ours $ours)
          "summary" "A new version has failed, and its rollout waits for a person.") }}
        {{- include "fleetrender.alert" (dict "root" . "key" "stalledRollout" "anchor" "a-stalled-rollout"
          "expr" (printf "max(fleetrender_rollout_overdue_seconds{%s}) > 0 unless %s" $ours $paused)
          "summary" "A wave of the rollout is {{ $value | humanizeDuration }} past its deadline and its soak.") }}
        {{- include "fleetrender.alert" (dict "root" . "key" "stuckTenants" "anchor" "stuck-tenants"
          "expr" (printf "max(fleetrender_stuck_tenants{%s}) > 0" $ours)
          "summary" "Tenants whose change Argo CD fails to apply: {{ $value }}.") }}
        {{- include "fleetrender.alert" (dict "root" . "key" "stuckMoves" "anchor" "a-stuck-move"
          "expr" (printf "max(fleetrender_stuck_moves{%s}) > 0" $ours)
          "summary" "Moving tenants whose new place does not get ready: {{ $value }}. They still serve from the old one.") }}
        {{- include "fleetrender.alert" (dict "root" . "key" "slowReview" "anchor" "a-slow-review"
          "expr" (printf "max(fleetrender_review_wait_seconds{%s}) > %d" $ours (int $alerts.slowReview.seconds))
          "summary" "A change has waited {{ $value | humanizeDuration }} for its pull request to be merged.") }}
        {{- include "fleetrender.alert" (dict "root" . "key" "slowDelivery" "anchor" "a-slow-delivery"
          "expr" (printf "max(fleetrender_oldest_on_its_way_seconds{%s}) > %d" $ours (int $alerts.slowDelivery.seconds))
          "summary" "A change was pushed {{ $value | humanizeDuration }} ago, and Argo CD has neither applied it nor failed.") }}
        {{- include "fleetrender.alert" (dict "root" . "key" "argoUnreachable" "anchor" "argo-cd-is-unreachable"
          "expr" (printf "max(fleetrender_argo_unreachable{%s}) == 1" $ours)
          "summary" "The leader can't follow Argo CD, so no new change is reported as ready or as stuck.") }}
        {{- include "fleetrender.alert" (dict "root" . "key" "pausedForLong" "anchor" "paused-for-long"
          "expr" $paused
          "summary" (printf "Publishing has been paused for over %s." $alerts.pausedForLong.for)) }}
        {{- include "fleetrender.alert" (dict "root" . "key" "unannouncedChanges" "anchor" "unannounced-changes"
          "expr" (printf "sum(increase(fleetrender_unannounced_changes_total{%s}[1h])) > 0" $ours)
          "summary" "In the last hour, only the staleness pass found some changes. A table may lack its trigger.") }}
        {{- include "fleetrender.alert" (dict "root" . "key" "provisioningFails" "anchor" "provisioning-fails"
          "expr" (printf "max(fleetrender_provision_failures{%s}) > 0" $ours)
          "summary" "Clusters are not being made: a build failed, or a jump waits for a person.") }}
        {{- include "fleetrender.alert" (dict "root" . "key" "nearCapacity" "anchor" "near-capacity"
          "expr" (printf "sum(fleetrender_tenants{%s}) / (sum(fleetrender_capacity_tenants{%s}) > 0) > %v" $ours $ours $alerts.nearCapacity.fraction)
          "summary" "The clusters in use are {{ $value | humanizePercentage }} full.") }}
{{- end }}
