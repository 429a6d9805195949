{{- define "crishim.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* What the agent's pod and the removal's share. Both must work on a node whose CNI does not. */}}
{{- define "crishim.pod" -}}
hostNetwork: true
priorityClassName: {{ .Values.priorityClassName | quote }}
nodeSelector: {kubernetes.io/os: linux}
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
{{- end }}

{{- define "crishim.env" -}}
- {name: POD_NAMESPACE, value: {{ .Release.Namespace | quote }}}
{{- with .Values.apiServer.host }}
- {name: KUBERNETES_SERVICE_HOST, value: {{ quote . }}}
- {name: KUBERNETES_SERVICE_PORT, value: {{ quote $.Values.apiServer.port }}}
{{- end }}
{{- end }}
