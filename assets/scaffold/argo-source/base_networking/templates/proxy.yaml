{{- $proxy := .Values.proxy -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: edge-proxy
  namespace: {{ .Values.namespace | quote }}
  annotations: {{- include "edge.wave" . | nindent 4 }}
data: {{- include "edge.proxyFiles" . | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: edge-proxy
  namespace: {{ .Values.namespace | quote }}
  annotations: {{- include "edge.wave" . | nindent 4 }}
spec:
  replicas: {{ int $proxy.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "edge.proxyLabels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "edge.proxyLabels" . | nindent 8 }}
      annotations:
        # New settings replace the Pods. A new tenant map does not.
        checksum/config: {{ include "edge.proxyFiles" . | sha256sum | quote }}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: {{ add $proxy.drainSeconds $proxy.timeoutSeconds }}
      {{- if .Values.computeClass.enabled }}
      nodeSelector:
        cloud.google.com/compute-class: {{ .Values.computeClass.name | quote }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "edge.proxyLabels" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 101
        runAsGroup: 101
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: nginx
          image: {{ $proxy.image | quote }}
          command:
            - sh
            - /edge/config/run-proxy.sh
            - /edge/config/nginx.conf
            - /edge/map/tenants.conf
            - /edge/work
            - {{ $proxy.mapPollSeconds | quote }}
            {{- with $proxy.resolver }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: http, containerPort: {{ int $proxy.port }}}
            - {name: admin, containerPort: {{ int $proxy.adminPort }}}
          readinessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            preStop:
              exec:
                command: [sleep, {{ int $proxy.drainSeconds | quote }}]
          resources: {{- toYaml $proxy.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /edge/config, readOnly: true}
            # The whole volume: the kubelet never updates a subPath mount.
            - {name: map, mountPath: /edge/map, readOnly: true}
            - {name: work, mountPath: /edge/work}
      volumes:
        - {name: config, configMap: {name: edge-proxy}}
        - {name: map, configMap: {name: tenant-map}}
        - {name: work, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: edge-proxy
  namespace: {{ .Values.namespace | quote }}
  annotations: {{- include "edge.wave" . | nindent 4 }}
spec:
  selector: {{- include "edge.proxyLabels" . | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: {{ int $proxy.port }}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: edge-proxy
  namespace: {{ .Values.namespace | quote }}
  annotations: {{- include "edge.wave" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "edge.proxyLabels" . | nindent 6 }}
