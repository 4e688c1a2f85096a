# Sourced by node.sh. A standalone kubelet, which starts a pod for each manifest in `pods`. $DEVICES are its GPUs.
# In a user namespace whose root is the host's nobody, it cannot change the host's cgroups, sysctls or firewall.
mount -t tmpfs -o mode=755,uid=65534,gid=65534 tmpfs /var/lib
mount -t tmpfs -o mode=755,uid=65534,gid=65534 tmpfs /var/log
install -d -o 65534 -g 65534 /run/kubelet
mkdir pods
mount --bind /dev/null /dev/kmsg
cat >kubelet.yml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/kubelet/runtime.sock
staticPodPath: $PWD/pods
fileCheckFrequency: 1s
enableServer: false
readOnlyPort: 0
healthzPort: 0
authentication: {webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
failCgroupV1: false
makeIPTablesUtilChains: false
localStorageCapacityIsolation: false
evictionHard: {memory.available: 1Mi}
resolvConf: ""
volumePluginDir: /run/kubelet/volume-plugins
featureGates: {KubeletInUserNamespace: true}
END
confined=(setpriv --reuid=65534 --regid=65534 --clear-groups unshare --map-root-user --mount)
"${confined[@]}" python -B "$(dirname "$0")/kubelet_peers.py" /run/kubelet/runtime.sock >peers.log 2>&1 &
wait_for test -S /run/kubelet/runtime.sock
while :; do
    "${confined[@]}" "$KUBELET" --config kubelet.yml &
    echo $! >/run/kubelet.pid
    wait $! || sleep 1
done &>kubelet.log &
wait_for grep -x ready peers.log
