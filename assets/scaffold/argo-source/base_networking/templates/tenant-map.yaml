{{- /*
Names are given out in three rounds: ids, namespaces in place of ids that are no DNS label, subdomains.
A name that is taken, or that two tenants want in one round, is refused. Nothing here may fail on a
tenant's entry, since that would stop the map for the whole cluster.
*/ -}}
{{- $byId := dict }}{{ $byNamespace := dict }}{{ $bySubdomain := dict }}
{{- $routes := dict }}{{ $ignored := dict }}
{{- range $id, $tenant := .Values.tenants }}
  {{- $namespace := "" }}
  {{- if kindIs "map" $tenant }}{{ $namespace = include "edge.dnsLabel" $tenant.namespace }}{{ end }}
  {{- if $namespace }}
    {{- $_ := set $routes $id (eq (toString $tenant.state) "live" | ternary $namespace "!stopped") }}
    {{- if include "edge.dnsLabel" $id }}
      {{- $_ := set $byId $id (list $id) }}
    {{- else }}
      {{- $_ := set $byNamespace $namespace (append (get $byNamespace $namespace | default list) $id) }}
    {{- end }}
    {{- with include "edge.dnsLabel" $tenant.subdomain }}
      {{- $_ := set $bySubdomain . (append (get $bySubdomain . | default list) $id) }}
    {{- else }}
      {{- if not (kindIs "invalid" $tenant.subdomain) }}
        {{- $_ := set $ignored $id "its subdomain is not a DNS label: use up to 63 of a-z, 0-9 and -" }}
      {{- end }}
    {{- end }}
  {{- else }}
    {{- $_ := set $ignored $id "its namespace is not a DNS label: let fleetrender rewrite the file" }}
  {{- end }}
{{- end }}

{{- $owners := dict }}
{{- range $round := list $byId $byNamespace $bySubdomain }}
  {{- range $name, $ids := $round }}
    {{- if and (eq (len $ids) 1) (not (hasKey $owners $name)) }}{{ $_ := set $owners $name (first $ids) }}{{ end }}
    {{- range $id := $ids }}
      {{- if ne (get $owners $name) $id }}
        {{- $_ := set $ignored $id (printf "another tenant claims the name %s: give this one a free subdomain" $name) }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}

{{- $zone := include "edge.zone" . }}
{{- $lines := list }}
{{- range $name, $id := $owners }}
  {{- $lines = append $lines (printf "%s.%s %s;" $name $zone (get $routes $id)) }}
{{- end }}
{{- $entries := join "\n" $lines -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: tenant-map
  namespace: {{ .Values.namespace | quote }}
  annotations:
    # Ahead of wave 0, where an object that forgets its annotation lands.
    argocd.argoproj.io/sync-wave: "-1"
    # Client-side apply would copy the map into an annotation, which holds only 256 KiB.
    argocd.argoproj.io/sync-options: ServerSideApply=true
data:
  tenants.conf: |
    map $host $tenant_namespace {
      default !unknown;
      {{- $entries | nindent 6 }}
    }
    map "" $tenant_map_version {
      default {{ sha256sum $entries | trunc 16 }};
    }
  # For people. The proxy does not read it.
  ignored.txt: |
    {{- range $id, $reason := $ignored }}
    {{ printf "%+q: %s" $id $reason }}
    {{- end }}
