# A real Slurm of four nodes on loopback, for as long as the script that sources this lives. It has its own
# munge key, ports and folders, and leaves the system's alone.
PATH=$PATH:/usr/sbin
# Those of a job that runs these tests.
unset "${!SLURM_@}" "${!SRUN_@}" "${!SALLOC_@}"

write_slurm_conf() {
    # Below the ports that the kernel hands out.
    local port=$((20000 + RANDOM % 1000 * 10)) node
    cat <<END
ClusterName=kerf
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=$port
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$cluster/munge.socket
StateSaveLocation=$cluster/state
SlurmdSpoolDir=$cluster/%n
SlurmctldPidFile=$cluster/controller.pid
SlurmdPidFile=$cluster/%n.pid
SlurmdLogFile=$cluster/%n.log
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
TaskProlog=$cluster/prolog
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
MailProg=/bin/true
MpiDefault=none
KillWait=2
ReturnToService=2
PartitionName=main Nodes=ALL Default=YES
END
    for node in 1 2 3 4; do
        echo "NodeName=n$node NodeHostname=localhost NodeAddr=127.0.0.1 Port=$((port + node)) CPUs=2"
    done
}

# As on a real cluster, tasks start with a banner and have programs that the login node lacks.
# Each node has a temporary folder of its own.
write_prolog() {
    cat <<END
#!/bin/sh
echo "print Welcome to \$SLURMD_NODENAME"
echo "export PATH=$cluster/bin:\$PATH"
echo "export TMPDIR=$cluster/\$SLURMD_NODENAME.tmp"
END
}

# A daemon dies with the script, even after kill -9.
start_daemon() {
    setpriv --pdeathsig KILL "$@" >>"$cluster/log" 2>&1 </dev/null &
    daemons+=($!)
    disown
}

idle_nodes() { sinfo --noheader --Node --states=idle --responding --format=%N 2>/dev/null | wc -l; }

# Returns whether it has come up.
start_cluster() {
    local node
    cluster=$(mktemp -d) daemons=()
    export SLURM_CONF=$cluster/slurm.conf
    mkdir "$cluster"/{state,bin} "$cluster"/n{1..4}{,.tmp}
    write_slurm_conf >"$SLURM_CONF"
    write_prolog >"$cluster/prolog"
    chmod +x "$cluster/prolog"
    (umask 077 && head -c 128 /dev/urandom >"$cluster/munge.key")
    start_daemon munged --foreground --force --socket="$cluster/munge.socket" --key-file="$cluster/munge.key" \
        --pid-file="$cluster/munge.pid" --seed-file="$cluster/munge.seed"
    for _ in {1..50}; do [ -S "$cluster/munge.socket" ] || sleep 0.1; done
    start_daemon slurmctld -D
    for node in n1 n2 n3 n4; do start_daemon slurmd -D -N $node; done
    for _ in {1..100}; do
        kill -0 "${daemons[@]}" 2>/dev/null || return 1
        [ "$(idle_nodes)" != 4 ] || return 0
        sleep 0.2
    done
    return 1
}

# As a power cut would: its slurmd, its steps' daemons and its tasks, all at once.
kill_node() {
    local tasks steps
    tasks=$(grep -lszxF "SLURMD_NODENAME=$1" /proc/[0-9]*/environ | xargs grep -lszxF "SLURM_CONF=$SLURM_CONF" |
        cut -d/ -f3 | xargs)
    steps=$(ps -o pid=,comm= -p "$(ps -o ppid= -p "$tasks" | xargs)" | awk '$2 == "slurmstepd" { print $1 }')
    # shellcheck disable=SC2086
    kill -KILL "$(cat "$cluster/$1.pid")" $steps $tasks 2>/dev/null || true
}

stop_cluster() {
    timeout 5 scancel --partition=main 2>/dev/null
    for _ in {1..25}; do [ -z "$(timeout 2 squeue --noheader 2>/dev/null)" ] || sleep 0.2; done
    kill -KILL "${daemons[@]}" 2>/dev/null
    rm -rf "$cluster"
}
