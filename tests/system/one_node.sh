#!/usr/bin/env bash
# one_node.sh FOLDER COMMAND...: run COMMAND on a private SLURM node with one fake GPU, then list its jobs in
# FOLDER/jobs. Start it under `unshare --net --mount --pid --fork --mount-proc`: the daemons then see only
# loopback, the machine's /etc/slurm stays as it was, and nothing outlives the command.
set -euo pipefail
node=$1
shift
host=$(hostname -s)

mkdir -p "$node"/{etc,run}
mount --bind "$node/etc" /etc/slurm
# munged wants its socket in a folder that everyone can reach.
mount -t tmpfs -o mode=755 tmpfs /run
mkdir /run/{munge,slurm-state,slurm-spool}
ip link set lo up
ip address add 127.0.0.2/8 dev lo # With 127.0.0.1 alone, SLURM resolves no address at all.

mungekey --create --keyfile=/run/munge/key
munged --key-file=/run/munge/key --log-file=/run/munge/log --seed-file=/run/munge/seed
mknod /run/fake-gpu c 1 3
echo "Name=gpu File=/run/fake-gpu" >/etc/slurm/gres.conf
printf '%s\n' >/etc/slurm/slurm.conf \
    ClusterName=test "SlurmctldHost=$host(127.0.0.1)" SlurmUser=root MailProg=/bin/true MpiDefault=none \
    StateSaveLocation=/run/slurm-state SlurmdSpoolDir=/run/slurm-spool MinJobAge=3600 \
    "SlurmctldLogFile=$node/run/controller.log" "SlurmdLogFile=$node/run/node.log" \
    ProctrackType=proctrack/linuxproc TaskPlugin=task/none SlurmdParameters=config_overrides ReturnToService=2 \
    SelectType=select/cons_tres SelectTypeParameters=CR_Core_Memory GresTypes=gpu \
    SchedulerParameters=batch_sched_delay=0,sched_interval=1 \
    "NodeName=$host NodeAddr=127.0.0.1 CPUs=8 RealMemory=64000 Gres=gpu:1" \
    "PartitionName=cpu Nodes=$host Default=YES State=UP" "PartitionName=gpu Nodes=$host State=UP"
slurmctld
slurmd

"$@"
scontrol --oneliner show job >"$node/jobs"
