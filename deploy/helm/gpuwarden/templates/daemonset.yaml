{{- if and (ne .Values.web.tls "none") (not .Values.web.existingSecret) }}
{{- fail "web.tls needs web.existingSecret, a Secret that holds web.yml and the certificates" }}
{{- end }}
{{- if and .Values.podResources.enabled (not .Values.host.allocations) }}
{{- fail "podResources.enabled needs host.allocations, through which the exporter reads what the sidecar writes" }}
{{- end }}
{{- $user := .Values.securityContext.runAsUser | default .Values.podSecurityContext.runAsUser | default 65534 | int }}
{{- $group := .Values.securityContext.runAsGroup | default .Values.podSecurityContext.runAsGroup | default 65534 | int }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "gpuwarden.metadata" (dict "root" .) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "gpuwarden.selector" . | nindent 6 }}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels:
        {{- merge (include "gpuwarden.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/policy" (toYaml .Values.policy | sha256sum)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      # In a PID namespace of its own, the driver silently leaves out every other pod's processes.
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key := list "runtimeClassName" "priorityClassName" "imagePullSecrets" "affinity" "tolerations" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- $client := ternary (dict "nvidia.com/gpu.deploy.client" "true") dict .Values.gpuOperator.client }}
      {{- with merge $client (.Values.nodeSelector | default dict) }}
      nodeSelector:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- if .Values.state.hostPath }}
      initContainers:
        # The outer folder is root's alone, which keeps out the node's other processes of the exporter's user.
        - name: state
          {{- include "gpuwarden.image" . | nindent 10 }}
          command: [sh, -c, "chmod 700 /state && install -d -m 700 -o {{ $user }} -g {{ $group }} /state/exporter"]
          {{- include "gpuwarden.asRoot" (list "CHOWN" "DAC_OVERRIDE" "FOWNER") | nindent 10 }}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: state, mountPath: /state}
      {{- end }}
      containers:
        - name: exporter
          {{- include "gpuwarden.image" . | nindent 10 }}
          {{- if .Values.host.kernelLog }}
          # Only a privileged container can open a device of the node's. The exporter keeps CAP_SYSLOG alone.
          command:
            - setpriv
            - --reuid={{ $user }}
            - --regid={{ $group }}
            - --groups={{ range .Values.podSecurityContext.supplementalGroups }}{{ int . }},{{ end }}{{ int (.Values.podSecurityContext.fsGroup | default $group) }}
            - --bounding-set=-all,+syslog
            - --inh-caps=-all,+syslog
            - --ambient-caps=+syslog
            - --no-new-privs
            - gpuwarden
          {{- end }}
          args:
            - serve
            - --web.listen-address=:{{ .Values.web.port }}
            - --policy.file=/etc/gpuwarden/policy/policy.yml
            {{- if .Values.web.existingSecret }}
            - --web.config.file=/etc/gpuwarden/web/web.yml
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility"}
            - {name: GPUWARDEN_HOSTNAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            # For commands that are run with `kubectl exec`, which do not get the exporter's arguments.
            - {name: GPUWARDEN_POLICY_FILE, value: /etc/gpuwarden/policy/policy.yml}
            - {name: STATE_DIRECTORY, value: /var/lib/gpuwarden{{ if not .Values.state.hostPath }}/exporter{{ end }}}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: {{ .Values.web.port }}}
          # A sick GPU fails neither probe, since a pod that is restarted over it cannot report it. Liveness does
          # fail when the container has lost its access to the GPUs, which only a new container gets back.
          livenessProbe:
            {{- if eq .Values.web.tls "mutual" }}
            exec:
              command: [bash, -c, ": </dev/tcp/127.0.0.1/{{ .Values.web.port }} && [[ ! -e /dev/nvidiactl || -r /dev/nvidiactl ]]"]
            timeoutSeconds: 5
            {{- else }}
            {{- include "gpuwarden.probe" (dict "web" .Values.web "path" "/-/healthy") | nindent 12 }}
            {{- end }}
            failureThreshold: 6
          readinessProbe:
            {{- include "gpuwarden.probe" (dict "web" .Values.web "path" "/-/ready") | nindent 12 }}
          securityContext:
            {{- if .Values.host.kernelLog }}
            {privileged: true, runAsNonRoot: false, runAsUser: 0, readOnlyRootFilesystem: true}
            {{- else }}
            {{- toYaml .Values.securityContext | nindent 12 }}
            {{- end }}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: state, mountPath: /var/lib/gpuwarden{{ if .Values.state.hostPath }}, subPath: exporter{{ end }}}
            - {name: policy, mountPath: /etc/gpuwarden/policy, readOnly: true}
            {{- if .Values.web.existingSecret }}
            - {name: web, mountPath: /etc/gpuwarden/web, readOnly: true}
            {{- end }}
            {{- if .Values.host.podNames }}
            - {name: pod-names, mountPath: /var/log/pods, readOnly: true}
            {{- end }}
            {{- if .Values.host.userNames }}
            - {name: user-names, mountPath: /etc/passwd, readOnly: true}
            {{- end }}
            {{- if .Values.host.allocations }}
            - {name: allocations, mountPath: /run/gpuwarden-allocations, readOnly: true}
            - {name: jobstats, mountPath: /run/gpustat, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
        {{- if .Values.podResources.enabled }}
        - name: pod-resources
          {{- include "gpuwarden.image" . | nindent 10 }}
          command: [gpuwarden-kubelet]
          {{- include "gpuwarden.asRoot" list | nindent 10 }}
          resources:
            {{- toYaml .Values.podResources.resources | nindent 12 }}
          volumeMounts:
            # The folder, since a restart of the kubelet replaces the socket.
            - {name: pod-resources, mountPath: /var/lib/kubelet/pod-resources, readOnly: true}
            - {name: pod-names, mountPath: /var/log/pods, readOnly: true}
            - {name: allocations, mountPath: /run/gpuwarden-allocations}
        {{- end }}
      volumes:
        - {name: tmp, emptyDir: {sizeLimit: 16Mi}}
        {{- with .Values.state.hostPath }}
        - {name: state, hostPath: {path: {{ printf "%s/%s_%s" . $.Release.Namespace $.Release.Name | quote }}, type: DirectoryOrCreate}}
        {{- else }}
        - {name: state, emptyDir: {}}
        {{- end }}
        - {name: policy, configMap: {name: {{ include "gpuwarden.name" . | quote }}}}
        {{- with .Values.web.existingSecret }}
        - {name: web, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- if or .Values.host.podNames .Values.podResources.enabled }}
        - {name: pod-names, hostPath: {path: /var/log/pods, type: Directory}}
        {{- end }}
        {{- if .Values.host.userNames }}
        - {name: user-names, hostPath: {path: /etc/passwd, type: File}}
        {{- end }}
        {{- if .Values.host.allocations }}
        - {name: allocations, hostPath: {path: /run/gpuwarden-allocations, type: DirectoryOrCreate}}
        - {name: jobstats, hostPath: {path: /run/gpustat, type: DirectoryOrCreate}}
        {{- end }}
        {{- if .Values.podResources.enabled }}
        - {name: pod-resources, hostPath: {path: {{ quote .Values.podResources.hostPath }}, type: Directory}}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
