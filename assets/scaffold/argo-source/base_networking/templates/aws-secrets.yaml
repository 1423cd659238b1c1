{{- $aws := .Values.awsSecrets }}
{{- if $aws.enabled -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: aws-secrets
  namespace: {{ .Values.namespace | quote }}
  annotations:
    {{- include "edge.wave" . | nindent 4 }}
    # External Secrets takes the role from here, outside EKS too.
    eks.amazonaws.com/role-arn: {{ required "set awsSecrets.roleArn to the role that may read the tenants' secrets" $aws.roleArn | quote }}
automountServiceAccountToken: false
---
apiVersion: external-secrets.io/v1
kind: ClusterSecretStore
metadata:
  name: {{ $aws.storeName | quote }}
  annotations: {{- include "edge.customResourceWave" . | nindent 4 }}
spec:
  provider:
    aws:
      service: SecretsManager
      region: {{ $aws.region | quote }}
      auth:
        jwt:
          serviceAccountRef: {name: aws-secrets, namespace: {{ .Values.namespace | quote }}}
{{- end }}
