{{/* Short enough for a suffix to fit in a name's 63 characters. */}}
{{- define "gpuwarden.name" -}}
{{- ternary .Release.Name (printf "%s-gpuwarden" .Release.Name) (contains "gpuwarden" .Release.Name) | trunc 53 | trimSuffix "-" -}}
{{- end }}

{{- define "gpuwarden.selector" -}}
app.kubernetes.io/name: gpuwarden
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* An object's metadata. Takes `root`, and optionally `suffix`, `namespace` and `labels`. */}}
{{- define "gpuwarden.metadata" -}}
name: {{ printf "%s%s" (include "gpuwarden.name" .root) (.suffix | default "") | quote }}
namespace: {{ .namespace | default .root.Release.Namespace | quote }}
labels:
  {{- $ours := dict "app.kubernetes.io/version" .root.Chart.AppVersion "app.kubernetes.io/managed-by" .root.Release.Service }}
  {{- merge (include "gpuwarden.selector" .root | fromYaml) (.labels | default dict) $ours | toYaml | nindent 2 }}
{{- end }}

{{/* Takes the web values and a path. The kubelet has no client certificate, so under mutual TLS it can only connect. */}}
{{- define "gpuwarden.probe" -}}
{{- if eq .web.tls "mutual" -}}
tcpSocket: {port: metrics}
{{- else -}}
httpGet: {port: metrics, path: {{ .path }}, scheme: {{ ternary "HTTP" "HTTPS" (eq .web.tls "none") }}}
{{- end }}
timeoutSeconds: 5
{{- end }}

{{- define "gpuwarden.image" -}}
image: {{ printf "%s:%s" (required "set image.repository to where you pushed the image built from deploy/Dockerfile" .Values.image.repository) (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{/* A container that runs as root and gets no GPU. Takes a list of the capabilities that it keeps. */}}
{{- define "gpuwarden.asRoot" -}}
env: [{name: NVIDIA_VISIBLE_DEVICES, value: void}]
securityContext:
  runAsNonRoot: false
  runAsUser: 0
  runAsGroup: 0
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL], add: {{ toJson . }}}
{{- end }}
