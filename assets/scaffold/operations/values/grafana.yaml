# For the chart grafana. It needs a Secret grafana-admin, with the keys admin-user and admin-password: a password
# that the chart made up would change with every render.
admin:
  existingSecret: grafana-admin

datasources:
  datasources.yaml:
    apiVersion: 1
    datasources:
      - name: Mimir
        type: prometheus
        url: http://mimir-gateway/prometheus
        isDefault: true
        # The agent's `organization`.
        jsonData: {httpHeaderName1: X-Scope-OrgID}
        secureJsonData: {httpHeaderValue1: fleet}
      - name: Loki
        type: loki
        url: http://loki-gateway

# Finds fleetrender's dashboard, once values/fleetrender.yaml enables it.
sidecar:
  dashboards: {enabled: true, searchNamespace: ALL}
