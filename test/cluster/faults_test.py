"""Every fault ends the job in the time that docs/clusters.md states, and names a rank and its host.

Most of that time is silence, so the jobs run at once, each on a cluster of its own.
"""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest

from cluster import cluster_of, need_programs
from launching import MPIRUN, clean_environment, mpirun, wait_until, write_script

STATED_SECONDS = 60
RANKS = 3


@dataclass(frozen=True)
class Fault:
    """Rank r is on host n(r+1), and mpirun on n1. The links of n3 are cut between the steps."""

    before: str
    after: str
    links: str = ""
    from_the_start: bool = False


BOTH = "{ control, data }"
FAULTS = {
    "a killed rank": Fault("allreduce", "kill=2 wait"),
    "a killed rank that nobody has talked to": Fault("", "kill=2 wait"),
    "a cut while both sides send": Fault("swap=0,2", "swap=0,2 wait", "data"),
    "a cut between ranks that only wait": Fault("swap=0,2", "wait", "data"),
    "a cut before the first message": Fault("", "swap=0,2 wait", "data"),
    "a host that only the launcher can reach": Fault("", "allreduce", "data", True),
    "a host lost while both sides send": Fault("swap=0,2", "swap=0,2 wait", BOTH),
    "a host lost before any message": Fault("", "wait", BOTH),
    "a host lost before MPI_Finalize": Fault("", "", BOTH),
}


def cut_off_n3(cluster, links):
    cluster.drop("n3", f"iifname {links}")
    for host in ("n1", "n2"):
        cluster.drop(host, f"iifname {links} ip saddr & 0.0.0.255 == 0.0.0.3")


def ranks_left(cluster):
    """A daemon that is cut off may leave its ranks as zombies, which do not count."""
    return cluster.run("pgrep", "--exact", "--runstates", "R,S,D", "traffic").stdout


def suffer(fault, traffic, folder):
    """Returns the job's exit code and its messages."""
    steps = [*fault.before.split(), f"halt={folder}", *fault.after.split()]
    # A file, because a daemon that is cut off would hold a pipe open.
    log = folder / "log"
    with cluster_of(RANKS) as cluster, log.open("w") as errors:
        if fault.from_the_start:
            cut_off_n3(cluster, fault.links)
        with cluster.start(MPIRUN, "-H", "n1,n2,n3", traffic, *steps, stderr=errors) as job:
            if not fault.from_the_start:
                wait_until(lambda: len(list(folder.glob("?"))) == RANKS or job.poll() is not None)
                assert job.poll() is None, log.read_text()
                if fault.links:
                    cut_off_n3(cluster, fault.links)
                (folder / "go").touch()
            job.wait(STATED_SECONDS)
            # Those on the far side of the cut have to end by themselves.
            wait_until(lambda: not ranks_left(cluster), pause=0.5)
            return job.returncode, log.read_text()


def run_under_a_stuck_prterun(folder):
    """The real one sticks only if it happens to write to a host just as that is lost."""
    write_script(
        folder / "prterun",
        "printf '[1] weft: rank 1 lo' >&2; sleep 0.1; echo 'st rank 2 on n3' >&2; exec sleep 600",
    )
    return mpirun("-H", "a", "true", env=clean_environment(PATH=f"{folder}:/usr/bin:/bin"))


@pytest.fixture(scope="module")
def endings(traffic, tmp_path_factory):
    need_programs("prterun", "nft", "pgrep")
    with ThreadPoolExecutor(len(FAULTS) + 1) as pool:
        stuck = pool.submit(run_under_a_stuck_prterun, tmp_path_factory.mktemp("stuck"))
        yield {"stuck": stuck} | {
            name: pool.submit(suffer, fault, traffic, tmp_path_factory.mktemp("fault"))
            for name, fault in FAULTS.items()
        }


def test_a_host_that_the_launcher_cannot_reach_is_named(cluster, traffic):
    result = cluster.mpirun("-H", "n1,n2,n4", traffic, "allreduce")
    assert result.returncode != 0
    assert "n4" in result.stderr


@pytest.mark.parametrize("name", FAULTS)
def test_the_job_ends_after(endings, name):
    code, messages = endings[name].result()
    assert code != 0
    by_weft = r"rank [01] lost rank 2 on n3|rank 2 lost rank (0 on n1|1 on n2)"
    by_prterun = r"rank 2 with PID \d+ on node n3"
    assert re.search(f"{by_weft}|{by_prterun}", messages), messages


def test_mpirun_kills_a_prterun_that_outlasts_the_loss_of_a_rank(endings):
    result = endings["stuck"].result()
    assert result.returncode == 1
    assert "killing prterun" in result.stderr


def test_ranks_end_when_their_launcher_is_killed(cluster, traffic, tmp_path):
    need_programs("prterun", "pgrep")
    (tmp_path / "go").touch()
    command = ["prterun", "--allow-run-as-root", "--host", "n1:2", "--bind-to", "none"]
    with cluster.start(*command, traffic, f"halt={tmp_path}", "wait"):
        wait_until(lambda: len(list(tmp_path.glob("?"))) == 2)
        assert ranks_left(cluster)
        (launcher,) = cluster.run("pgrep", "--exact", "prterun").stdout.split()
        cluster.output_on("n1", "kill", "-KILL", launcher)
        wait_until(lambda: not ranks_left(cluster), pause=0.5)
