apiVersion: v1
kind: ServiceAccount
metadata:
  name: crishim-agent
  namespace: {{ .Release.Namespace | quote }}
---
# RBAC cannot say "its own node". admission.yaml does.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: crishim-agent
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, watch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  {{- /* Once taints are off, the right stays for as long as some node has one to take off. */}}
  {{- $taints := .Values.taint.enabled }}
  {{- if and (not $taints) .Release.IsUpgrade }}
  {{- $ledger := lookup "coordination.k8s.io/v1" "Lease" .Release.Namespace "crishim-rollout" }}
  {{- $taints = (dig "metadata" "annotations" "crishim/ledger" "{}" $ledger | fromJson).tainted }}
  {{- end }}
  {{- if $taints }}
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: crishim-agent
  namespace: {{ .Release.Namespace | quote }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [crishim], verbs: [get, watch]}
  - {apiGroups: [apps], resources: [daemonsets], resourceNames: [crishim-agent], verbs: [get]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [crishim-rollout], verbs: [get]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, patch]}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: crishim-remove
  namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: crishim-remove
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: crishim-remove
  namespace: {{ .Release.Namespace | quote }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [crishim], verbs: [patch]}
{{- range $name := list "crishim-agent" "crishim-remove" }}
{{- range $kind := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- if eq $kind "Role" }}
  namespace: {{ $.Release.Namespace | quote }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
{{- end }}
