image:
  # Required. No image is published: build deploy/Dockerfile and push it to your own registry.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# NVIDIA's runtime mounts the driver and every GPU without the scheduler's knowing, so no GPU is taken from it.
# Set "" where that is the nodes' default runtime.
runtimeClassName: nvidia

# The policy file's content. A change restarts the pods.
policy: {}
#  defaults:
#    idle_limit: 2h

# Further flags for `gpuwarden serve`, such as --no-collector.names.
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

web:
  port: 10400
  # A Secret that holds web.yml and the files that it names. Changes to it need no restart.
  existingSecret: ""
  # What web.yml asks of clients: none, tls or mutual. The probes and the ServiceMonitor follow this.
  tls: none

# Read-only mounts from the node.
host:
  # /var/log/pods, whose folders' names give the k8s_namespace and k8s_pod labels. Newer kubelets let only root's
  # group list it: see docs/install.md.
  podNames: true
  # /etc/passwd, for users' names. Without it, user ids are looked up in the image.
  userNames: true
  # /run/gpuwarden-allocations and /run/gpustat, where schedulers' hooks and the sidecar say who has which GPU.
  allocations: true
  # /dev/kmsg, for the Xids that only the kernel logs. This takes a privileged container: see docs/security.md.
  kernelLog: false

state:
  # Where clocks and counters outlast the pod, in a folder named after the release. An init container, which runs as
  # root, closes it to all but the exporter. With "", they last only as long as the pod.
  hostPath: /var/lib/gpuwarden-helm

# A sidecar that asks the kubelet which pods have which GPUs. It runs as root, with no capabilities.
podResources:
  enabled: false
  # The folder of the kubelet's socket, on the node.
  hostPath: /var/lib/kubelet/pod-resources
  resources:
    requests: {cpu: 5m, memory: 48Mi}
    limits: {memory: 256Mi}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65534
  runAsGroup: 65534
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

resources:
  requests: {cpu: 10m, memory: 96Mi}
  # Room for the short-lived process that asks CUDA for each GPU's properties.
  limits: {memory: 1Gi}

# GPU nodes, as the GPU Operator or Node Feature Discovery labels them. Set null to use nodeSelector alone.
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: nvidia.com/gpu.present, operator: In, values: ["true"]}
            # The GPU Operator sets these before it unloads the driver or changes MIG, and the pod then leaves the
            # node. Before 26.7 it has only the second.
            - &client {key: nvidia.com/gpu.deploy.client, operator: NotIn, values: &paused [paused-for-driver-upgrade, paused-for-mig-change]}
            - &plugin {key: nvidia.com/gpu.deploy.device-plugin, operator: NotIn, values: *paused}
        - matchExpressions: [{key: feature.node.kubernetes.io/pci-10de.present, operator: In, values: ["true"]}, *client, *plugin]
        - matchExpressions: [{key: feature.node.kubernetes.io/pci-0300_10de.present, operator: In, values: ["true"]}, *client, *plugin]
        - matchExpressions: [{key: feature.node.kubernetes.io/pci-0302_10de.present, operator: In, values: ["true"]}, *client, *plugin]
nodeSelector: {}
gpuOperator:
  # Puts nvidia.com/gpu.deploy.client in nodeSelector, so that the GPU Operator also waits for the pod to end before it
  # unloads the driver. Only 26.7 and newer give nodes that label: without it, no pod runs.
  client: false
# Every taint: a node that is set aside for a team, or for repair, still needs watching.
tolerations: [{operator: Exists}]
priorityClassName: ""
podLabels: {}
podAnnotations: {}

networkPolicy:
  # The metrics name users, programs and pods. With false, every pod in the cluster can read them.
  enabled: true
  # Who may scrape, as a NetworkPolicy's `from`. Empty: the pods of the release's namespace, and of `monitoring`.
  from: []
  #  - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: observability}}

# These two need the Prometheus Operator. `labels` must satisfy its selectors, such as {release: kube-prometheus-stack}.
serviceMonitor:
  enabled: false
  labels: {}
  # The targets' `cluster` label, which is optional.
  cluster: ""
  # Further settings of the endpoint, such as basicAuth, tlsConfig and relabelings.
  endpoint:
    interval: 15s
prometheusRule:
  enabled: false
  labels: {}
  # Where you publish docs/runbooks. Alerts then link to runbookUrl/ALERT.md.
  runbookUrl: ""

# A ConfigMap for each dashboard, for Grafana's sidecar to load.
dashboards:
  enabled: false
  # Default: the release's.
  namespace: ""
  labels: {grafana_dashboard: "1"}
  annotations: {}
