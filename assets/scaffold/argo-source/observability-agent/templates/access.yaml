apiVersion: v1
kind: ServiceAccount
metadata:
  name: observability-agent
  namespace: {{ .Values.namespace | quote }}
  annotations: {{- include "agent.wave" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: observability-agent
  annotations: {{- include "agent.wave" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [nodes/metrics], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: observability-agent
  annotations: {{- include "agent.wave" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: observability-agent}
subjects:
  - {kind: ServiceAccount, name: observability-agent, namespace: {{ .Values.namespace | quote }}}
