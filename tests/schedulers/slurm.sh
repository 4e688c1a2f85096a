# Sourced by node.sh. $TRACKING is how Slurm follows a job's processes: `linuxproc`, or `cgroup` (version 1).
# $GRES, $GRES_CONF and $GRES_TYPES give the node made-up GPUs. $SLURM_EXTRA has further lines for slurm.conf.
mkdir state spool munge
head -c 128 /dev/urandom | install -m 600 /dev/stdin munge/key
munged --force --key-file=munge/key --{socket="$PWD"/munge/socket,pid-file="$PWD"/munge/pid} \
    --{log-file="$PWD"/munge/log,seed-file="$PWD"/munge/seed}

# Cgroups belong to the whole kernel, so the node gets a name that no other run has.
node=gpuwarden-${folder##*[!a-z0-9]}x
cat >"$SLURM_CONF" <<END
ClusterName=gpuwarden
SlurmctldHost=node1
AuthInfo=socket=$PWD/munge/socket
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/spool
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/slurmd.pid
ProctrackType=proctrack/$TRACKING
MailProg=/bin/true
SchedulerParameters=batch_sched_delay=0
NodeName=$node NodeHostname=node1 ${GRES:+CPUs=16 Gres=$GRES}
PartitionName=all Nodes=ALL Default=YES
${SLURM_EXTRA:-}
END

if [ "${GRES:-}" ]; then
    printf '%s\n' "GresTypes=${GRES_TYPES:-gpu}" SelectType=select/cons_tres SelectTypeParameters=CR_CPU \
        SlurmdParameters=config_overrides >>"$SLURM_CONF"
    echo "$GRES_CONF" >gres.conf
    mount -t tmpfs -o mode=755 tmpfs /dev
    for device in null:3 zero:5 urandom:9; do mknod -m 666 "/dev/${device%:*}" c 1 "${device#*:}"; done
    ln -s /proc/self/fd /dev/fd
    # Major number 60 is set aside for experiments, so these reach no driver.
    for minor in {0..7}; do mknod -m 666 /dev/nvidia$minor c 60 $minor; done
fi

if [ "$TRACKING" = cgroup ]; then
    mkdir -p cgroup/freezer
    mount -t cgroup -o freezer freezer cgroup/freezer
    printf 'CgroupPlugin=cgroup/v1\nCgroupMountpoint=%s\n' "$PWD/cgroup" >cgroup.conf
    trap 'scancel --partition=all; wait_for find cgroup/freezer -depth -type d -path "*/slurm_$node*" -delete' EXIT
fi

printf 'SLURM_CONF=%q\n' "$SLURM_CONF" >>/etc/default/gpuwarden-health
slurmctld -D &
slurmd -D -N "$node" &
wait_for sh -c 'sinfo --noheader --format=%t | grep -x idle'
