"""A real Slurm, on hosts n1 and n2 of a cluster."""

import contextlib
import os

from cluster import cluster_of, need_programs
from launching import wait_until

CONFIGURATION = """
ClusterName=weft
SlurmctldHost=n1
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=/run/munge.socket
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MailProg=/bin/true
TmpFS=/run/slurm-%n
StateSaveLocation=/run/slurm-state
SlurmdSpoolDir=/run/slurm-%n
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd-%n.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd-%n.log
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
ReturnToService=2
NodeName=n[1-2] CPUs=4
PartitionName=all Nodes=ALL Default=YES State=UP
"""


@contextlib.contextmanager
def slurm_cluster(folder):
    need_programs("munged", "slurmctld", "slurmd", "srun")
    configuration = folder / "slurm.conf"
    configuration.write_text(CONFIGURATION.format(folder=folder))
    # This one leaves the control groups of the machine alone, as nothing here asks for them.
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    key = folder / "munge.key"
    key.touch(0o600)
    key.write_bytes(os.urandom(128))
    files = [f"--{name}-file=/run/munge.{name}" for name in ("log", "pid", "seed")]
    munged = ["munged", "--force", f"--key-file={key}", "--socket=/run/munge.socket", *files]

    with cluster_of(2) as cluster:
        cluster.variables["SLURM_CONF"] = str(configuration)
        on_host = cluster.variables["PRTE_MCA_plm_ssh_agent"]
        cluster.output_on("n1", *munged)
        cluster.output_on("n1", "slurmctld")
        for host in ("n1", "n2"):
            cluster.output_on("n1", "mkdir", f"/run/slurm-{host}")
            cluster.output_on("n1", on_host, host, f"slurmd -f '{configuration}'")
        wait_until(
            lambda: cluster.run("sinfo", "-hNo", "%T").stdout.split() == ["idle"] * 2, pause=0.1
        )
        yield cluster
