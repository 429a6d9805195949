apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: crishim-agent
  namespace: {{ .Release.Namespace | quote }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: crishim-agent}
  updateStrategy:
    # Replacing an agent changes nothing on its node. The agents pace the shims' upgrades themselves.
    rollingUpdate: {maxUnavailable: 25%}
  template:
    metadata:
      labels: {app.kubernetes.io/name: crishim-agent}
    spec:
      {{- include "crishim.pod" . | nindent 6 }}
      serviceAccountName: crishim-agent
      hostPID: true
      tolerations: {{ toJson .Values.tolerations }}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: crishim/exclude, operator: DoesNotExist}
                  {{- range $key, $value := .Values.nodeSelector }}
                  - {key: {{ quote $key }}, operator: In, values: [{{ quote $value }}]}
                  {{- end }}
              # On a node that leaves the selector, the agent stays until it has removed crishim and this label.
              - matchExpressions:
                  - {key: crishim/state, operator: Exists}
      containers:
        - name: agent
          image: {{ include "crishim.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run]
          env:
            {{- include "crishim.env" . | nindent 12 }}
            - {name: IMAGE, value: {{ include "crishim.image" . | quote }}}
            - {name: HOST_DIR, value: {{ quote .Values.hostDir }}}
            - {name: PORT, value: {{ quote .Values.port }}}
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            # The runtime's own memory grows with the processors that it uses.
            - {name: GOMAXPROCS, value: "2"}
          ports:
            - {name: metrics, containerPort: {{ .Values.port }}}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext: {privileged: true, readOnlyRootFilesystem: true, runAsUser: 0}
