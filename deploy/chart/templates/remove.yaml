# Helm deletes the agents and their rights at once, so they must have finished before.
apiVersion: batch/v1
kind: Job
metadata:
  name: crishim-remove
  namespace: {{ .Release.Namespace | quote }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  template:
    spec:
      {{- include "crishim.pod" . | nindent 6 }}
      serviceAccountName: crishim-remove
      restartPolicy: OnFailure
      tolerations: {{ toJson .Values.tolerations }}
      containers:
        - name: remove
          image: {{ include "crishim.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [remove]
          env:
            {{- include "crishim.env" . | nindent 12 }}
          resources: {{ toJson .Values.resources }}
          securityContext:
            runAsUser: 65534
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
