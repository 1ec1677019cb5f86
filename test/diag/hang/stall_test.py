"""What cannot be proved is reported, on a stall, a signal or a time-out."""

import os
import select
import signal
import time
from functools import partial

import pytest

from cluster import cluster_of, need_programs
from hang_jobs import (
    HANG_STEPS,
    environment_with,
    read_pids,
    read_stall_report,
    read_until,
    run_steps,
    side_by_side,
    started_steps,
    stop,
    summary_in,
)
from launching import HOST, MPIRUN, TIME_LIMIT, run

WORLD = "on MPI_COMM_WORLD"
RECEIVES = "0:recv=1,7 1:recv=0,8"
RECEIVES_REPORT = [
    f"rank 0: MPI_Recv: receive from rank 1, tag 7, {WORLD}",
    f"rank 1: MPI_Recv: receive from rank 0, tag 8, {WORLD}",
]
ASKED = f"weft: what the ranks on {HOST} are doing:\n"

# Rank 1 is away from the second barrier.
LATE_REPORT = [
    f"ranks 0, 2: MPI_Barrier: collective 2 {WORLD}",
    "rank 1: not waiting in MPI; its latest call is MPI_Comm_rank",
    f"rank 1 has not entered collective 2 {WORLD} (MPI_Barrier)",
]


def stall_with_threads():
    """It lasts until its report, and then long enough for a second, if there were one."""
    steps = "threads 0:thread-sends-on-input=0,7 0:recv=0,7 0:send=1,8,0 1:recv=0,8"
    with started_steps(2, steps, HANG_REPORT_TIME=0.2) as job:
        errors = read_until(job, "kill -URG")
        time.sleep(2)
        job.stdin.close()
        return errors + job.stderr.read(), job.wait(TIME_LIMIT)


def ask_by_signal(target, steps, **settings):
    with started_steps(3, f"{steps} barrier pid 1:compute=60000 barrier", **settings) as job:
        pids = read_pids(job, 3)
        os.kill(job.pid if target is None else pids[target], signal.SIGURG)
        errors = read_until(job, "call stacks")
        assert job.poll() is None
        job.terminate()
        return errors + job.stderr.read()


def ask_about_a_stopped_rank():
    with started_steps(2, "pid 1:recv=0,0 0:read-line 0:send=1,0,1", HANG_REPORT_TIME=0.025) as job:
        pid = read_pids(job, 2)[1]
        read_stall_report(job, 1)
        stop(pid)
        # A signal that closely follows a report is ignored.
        while not select.select([job.stderr], [], [], 0.1)[0]:
            job.send_signal(signal.SIGURG)
        errors = read_until(job, "call stacks")
        os.kill(pid, signal.SIGCONT)
        job.stdin.close()
        return errors, job.wait(TIME_LIMIT)


def time_limit_in_mpi_init():
    programs = ["-n", 1, HANG_STEPS, "barrier", ":", "-n", 2, "sleep", 600]
    return run(MPIRUN, "--timeout", 2, *programs, env=environment_with())


JOBS = {
    "threads": stall_with_threads,
    "time limit": partial(run_steps, 3, "barrier pid 1:sleep barrier", "--timeout", 3),
    "time limit in MPI_Init": time_limit_in_mpi_init,
    "time-out": partial(run_steps, 2, f"threads {RECEIVES}", HANG_TIMEOUT=0.5),
    "polling": partial(run_steps, 1, "irecv=0,0 test-for=60000", HANG_TIMEOUT=0.5),
    "mpirun": partial(ask_by_signal, None, ""),
    "a waiting rank": partial(ask_by_signal, 2, ""),
    "a computing rank": partial(ask_by_signal, 1, ""),
    "own handler": partial(ask_by_signal, None, f"handle={signal.SIGURG.value}"),
    "stopped": ask_about_a_stopped_rank,
}


@pytest.fixture(scope="module")
def results():
    with side_by_side(JOBS) as futures:
        yield futures


def test_a_stall_among_threads_is_reported_once_and_ends_nothing(results):
    errors, code = results["threads"].result()
    assert errors.startswith(f"weft: stall on {HOST}: ")
    assert errors.count("weft: ") == 1
    assert summary_in(errors)[:-1] == [
        f"rank 0: MPI_Recv: receive from rank 0, tag 7, {WORLD}",
        RECEIVES_REPORT[1],
        "on ranks 0-1, other threads may call MPI",
    ]
    assert code == 0


def test_the_users_time_out_ends_a_stall(results):
    result = results["time-out"].result()
    assert "WEFT_HANG_TIMEOUT of 0.5 s" in result.stderr.splitlines()[0]
    assert summary_in(result.stderr) == RECEIVES_REPORT
    assert result.stderr.count("WEFT_HANG_TIMEOUT") == 1
    assert result.returncode == 124


def test_the_users_time_out_ends_a_loop_of_tests(results):
    result = results["polling"].result()
    assert summary_in(result.stderr) == ["rank 0: calling MPI_Testall over and over"]
    assert result.returncode == 124


@pytest.mark.parametrize("target", ["mpirun", "a waiting rank", "a computing rank"])
def test_a_signal_prints_the_report_once_and_ends_nothing(results, target):
    errors = results[target].result()
    assert errors.startswith(ASKED)
    assert errors.count(ASKED) == 1
    assert summary_in(errors) == LATE_REPORT
    assert "::compute(int) at hang_steps" in errors.split("  rank 1:\n")[1]


def test_a_programs_own_handler_neither_runs_nor_hinders(results):
    errors = results["own handler"].result()
    assert summary_in(errors) == LATE_REPORT
    assert "exited with code 99" not in errors


def test_a_stopped_rank_is_named_as_such(results):
    errors, code = results["stopped"].result()
    assert summary_in(errors)[1] == "rank 1: stopped, as by a debugger"
    assert code == 0


def test_the_time_limit_prints_the_report_before_it_wakes_a_sleeper(results):
    result = results["time limit"].result()
    verdict, report = result.stderr.split("\n", 1)
    assert verdict == "weft: ending the job at its time limit of 3 s"
    assert summary_in(report) == LATE_REPORT
    assert " sleep at " in report.split("  rank 1:\n")[1]
    assert result.returncode == 124


def test_the_time_limit_names_the_ranks_that_never_joined(results):
    result = results["time limit in MPI_Init"].result()
    assert "weft: the other ranks wait in MPI_Init for ranks 1-2\n" in result.stderr
    assert result.returncode == 124


@pytest.mark.skipif(not os.environ["HAS_UCX"], reason="built without UCX")
def test_ranks_that_share_a_node_but_use_ucx_are_only_reported():
    settings = {"BTL": "ucx", "HANG_REPORT_TIME": 0.5}
    with started_steps(2, RECEIVES, **settings) as job:
        errors = read_until(job, "kill -URG")
        time.sleep(0.5)
        assert job.poll() is None
    obstacle = "on ranks 0-1, messages may be on their way in the network"
    assert summary_in(errors)[:-1] == [*RECEIVES_REPORT, obstacle]


@pytest.mark.skipif(not os.environ["HAS_UCX"], reason="built without UCX")
def test_each_of_several_nodes_reports_its_ranks_before_the_time_limit():
    need_programs("prterun")
    settings = {"WEFT_YIELD": "always", "WEFT_HANG_DEADLOCK_TIME": "0.2"}
    with cluster_of(2) as cluster:
        command = ["--timeout", 7, "-H", "n1,n2", HANG_STEPS, *RECEIVES.split()]
        result = cluster.mpirun(*command, **settings)
    for host, line in zip(("n1", "n2"), RECEIVES_REPORT, strict=True):
        assert f"weft: what the ranks on {host} are doing:\n  {line}\n" in result.stderr
    assert "deadlock" not in result.stderr
    assert result.returncode != 0
