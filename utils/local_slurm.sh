#!/usr/bin/env bash
# local_slurm.sh DIR: runs a one-node Slurm in the foreground, in namespaces of its own, so that it meets no other
# Slurm and no network. It needs root, and Debian's slurmctld, slurmd, slurm-client, munge and iproute2.
# Once DIR/ready exists, put DIR/bin first on PATH. Jobs of the partition `urgent` pre-empt the others.
set -euo pipefail
export PATH=$PATH:/usr/sbin:/sbin

if [ "${2:-}" != --inside ]; then
  mkdir -p "$1/bin"
  dir=$(cd "$1" && pwd)
  for program in sbatch scancel sinfo squeue; do
    printf '#!/usr/bin/env bash\nSLURM_CONF=%q exec nsenter --net=/proc/%d/ns/net %q "$@"\n' \
      "$dir/slurm.conf" $$ "$(command -v $program)" >"$dir/bin/$program"
    chmod +x "$dir/bin/$program"
  done
  exec unshare --net --pid --fork --kill-child --mount-proc "$0" "$dir" --inside
fi

cd "$1"
ip link set lo up
# With no address but its own, Slurm cannot resolve even 127.0.0.1.
ip link add veth0 type veth peer name veth1
ip address add 192.0.2.1/24 dev veth0
host=$(hostname -s)
cat >slurm.conf <<END
ClusterName=local
SlurmctldHost=$host(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$PWD/munge.socket
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/spool
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
NodeName=$host NodeAddr=127.0.0.1 CPUs=4 RealMemory=8000
PartitionName=main Nodes=ALL Default=YES PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2 PreemptMode=OFF
END
export SLURM_CONF=$PWD/slurm.conf
mkdir -p state spool
mungekey --create --force --keyfile=munge.key
munged --foreground --force --key-file=munge.key --socket="$PWD/munge.socket" --pid-file="$PWD/munge.pid" \
  --seed-file="$PWD/munge.seed" &
until [ -S munge.socket ]; do sleep 0.1; done
slurmctld -D -c &
slurmd -D &
until [ "$(sinfo --noheader --partition main --format %T)" = idle ]; do sleep 0.2; done
touch ready
wait
