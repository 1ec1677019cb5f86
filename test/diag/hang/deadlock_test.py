"""A deadlock ends the job with a report, and a healthy job is never taken for one."""

import os
import re
import signal
import time
from functools import partial

import pytest

from cluster import PATH, need_programs
from hang_jobs import (
    HANG_STEPS,
    MEBIBYTE,
    WITH_GPU,
    environment_with,
    read_pids,
    read_stall_report,
    run_steps,
    side_by_side,
    started_steps,
    stop,
    summary_in,
)
from launching import HOST, TIME_LIMIT, run

HEADLINE = f"weft: deadlock on {HOST}: "
WORLD = "on MPI_COMM_WORLD"
RECEIVES = "0:recv=1,7 1:recv=0,8"
RECEIVES_REPORT = [
    f"rank 0: MPI_Recv: receive from rank 1, tag 7, {WORLD}",
    f"rank 1: MPI_Recv: receive from rank 0, tag 8, {WORLD}",
]
BY_MESSAGES = {"COLL_ALGORITHMS": "barrier=dissemination,bcast=binomial,scatter=binomial"}
ON_BOARD = {"COLL_ALGORITHMS": "barrier=board,bcast=board,scatter=board"}

MISMATCH = "barrier 0:bcast=1 1:scatter=0"
MISMATCH_REPORT = [
    f"rank 0: MPI_Bcast: collective 2 {WORLD}",
    f"rank 1: MPI_Scatter: collective 2 {WORLD}",
    f"the ranks disagree on collective 2 {WORLD}:"
    " rank 0 called MPI_Bcast; rank 1 called MPI_Scatter",
]
# The root has left before the others find out.
ROOT_ALONE = "barrier 0:bcast=0 1:bcast=2 2:bcast=1"
ROOT_ALONE_REPORT = [
    "rank 0: MPI_Finalize",
    f"ranks 1-2: MPI_Bcast: collective 2 {WORLD}",
    f"rank 0 has left collective 2 {WORLD}",
]
SKIPPED = "barrier 0:barrier 1:barrier 2:recv=0,1"
SKIPPED_REPORT = [
    f"ranks 0-1: MPI_Barrier: collective 2 {WORLD}",
    f"rank 2: MPI_Recv: receive from rank 0, tag 1, {WORLD}",
    "rank 3: MPI_Finalize",
    f"ranks 2-3 have not entered collective 2 {WORLD} (MPI_Barrier)",
]

# The ranks, the steps, the settings and the report.
DEADLOCKS = {
    "two receives": (2, RECEIVES, {}, RECEIVES_REPORT),
    "two receives that spin": (2, RECEIVES, {"YIELD": "never"}, RECEIVES_REPORT),
    "a rank that waits for the profile": (
        2,
        "0:recv=1,7",
        {"REPORT": 1},
        [RECEIVES_REPORT[0], "rank 1: MPI_Finalize"],
    ),
    "two sends": (
        2,
        f"0:send=1,3,{MEBIBYTE} 1:ssend=0,4,1",
        {},
        [
            f"rank 0: MPI_Send: send {MEBIBYTE} bytes to rank 1, tag 3, {WORLD}",
            f"rank 1: MPI_Ssend: send 1 bytes to rank 0, tag 4, {WORLD}",
        ],
    ),
    "two sends from GPUs": (
        2,
        f"device 0:send=1,3,{MEBIBYTE} 1:send=0,4,{MEBIBYTE}",
        {},
        [
            f"rank 0: MPI_Send: send {MEBIBYTE} bytes to rank 1, tag 3, {WORLD}",
            f"rank 1: MPI_Send: send {MEBIBYTE} bytes to rank 0, tag 4, {WORLD}",
        ],
    ),
    "a wrong tag": (
        2,
        "0:send=1,5,4 1:recv=0,6",
        {},
        [
            "rank 0: MPI_Finalize",
            f"rank 1: MPI_Recv: receive from rank 0, tag 6, {WORLD}"
            " (a message from rank 0, tag 5, is waiting)",
        ],
    ),
    "requests and a probe": (
        3,
        "0:irecv=1,1 0:irecv=2,2 0:waitall 1:irecv=0,3 1:waitany 2:probe",
        {},
        [
            f"rank 0: MPI_Waitall: receive from rank 1, tag 1, {WORLD};"
            f" receive from rank 2, tag 2, {WORLD}",
            f"rank 1: MPI_Waitany: receive from rank 0, tag 3, {WORLD}",
            f"rank 2: MPI_Probe: receive from any rank, any tag, {WORLD}",
        ],
    ),
    "a buffered send that nobody takes": (
        2,
        f"0:bsend=1,0,{MEBIBYTE}",
        {},
        ["ranks 0-1: MPI_Finalize"],
    ),
    "a window's lock": (
        2,
        "window 0:lock=1 barrier 1:lock=1 0:recv=1,7",
        {},
        [RECEIVES_REPORT[0], "rank 1: MPI_Win_lock"],
    ),
    "a named communicator": (
        2,
        "reverse name 0:recv=0,1",
        {},
        [
            'rank 0: MPI_Recv: receive from rank 0 (world rank 1), tag 1, on "halo\\n{}"',
            "rank 1: MPI_Finalize",
        ],
    ),
    "collectives on two communicators": (
        2,
        "reverse 0:barrier world 1:reverse",
        {},
        [
            "rank 0: MPI_Barrier: collective 1 on communicator 1.3 of size 2",
            f"rank 1: MPI_Comm_split: collective 2 {WORLD}",
            "rank 1 has not entered collective 1 on communicator 1.3 of size 2 (MPI_Barrier)",
            f"rank 0 has not entered collective 2 {WORLD} (MPI_Comm_split)",
        ],
    ),
    "a nonblocking collective": (
        2,
        "0:ibarrier waitall",
        {},
        [
            f"rank 0: MPI_Waitall: MPI_Ibarrier, nonblocking collective 1 {WORLD}",
            "rank 1: MPI_Finalize",
            f"rank 1 has not entered nonblocking collective 1 {WORLD} (MPI_Ibarrier)",
        ],
    ),
    "different collectives by messages": (2, MISMATCH, BY_MESSAGES, MISMATCH_REPORT),
    "different collectives on the board": (2, MISMATCH, ON_BOARD, MISMATCH_REPORT),
    "different roots on the board": (3, ROOT_ALONE, ON_BOARD, ROOT_ALONE_REPORT),
    "a skipped collective by messages": (4, SKIPPED, BY_MESSAGES, SKIPPED_REPORT),
    "a skipped collective on the board": (4, SKIPPED, ON_BOARD, SKIPPED_REPORT),
}

# Rank 1 waits for five times the detection time, while rank 0 does this.
THEN_SEND = "0:send=1,0,1 1:recv=0,0"
HEALTHY = {
    "computing": f"0:compute=1000 {THEN_SEND}",
    "computing after a long wait": f"1:compute=500 barrier 0:compute=1000 {THEN_SEND}",
    "computing before MPI_Finalize": "0:compute=1000",
    "testing": f"0:irecv=1,1 0:test-for=1000 {THEN_SEND} 1:send=0,1,0 waitall",
    "waiting for a GPU": f"device barrier 0:kernel-for=1000 0:send=1,0,{MEBIBYTE} 1:recv=0,0",
    "holding a lock": "window 0:lock=1 barrier 0:compute=1000 1:lock=1 unlock=1 free-window",
    "running an operator that calls MPI": f"slow-reduce=1000 {THEN_SEND}",
    "waiting for a generalized request": f"0:grequest-for=1000 0:waitall {THEN_SEND}",
    "waiting for a thread": f"threads 0:thread-sends-after=1000,0,1 0:recv=0,1 {THEN_SEND}",
    "waiting with a session": f"session 0:thread-sends-after=1000,0,1 0:recv=0,1 {THEN_SEND}",
}


def deadlock_with_defaults():
    start = time.monotonic()
    return run_steps(2, RECEIVES, HANG_DEADLOCK_TIME=""), time.monotonic() - start


def stop_a_waiting_rank():
    """The rank's message lies in its ring meanwhile, and its last heartbeat says that it waits.

    Rank 0 reports its stall after 40 times the report time, or five times the detection time.
    """
    steps = "barrier pid 1:recv=0,0 0:read-line 0:send=1,0,1 1:send=0,0,1 0:recv=1,0"
    with started_steps(2, steps, HANG_REPORT_TIME=0.025) as job:
        pid = read_pids(job, 2)[1]
        read_stall_report(job, 1)
        stop(pid)
        job.stdin.close()
        read_stall_report(job, 0)
        os.kill(pid, signal.SIGCONT)
        return job.stderr.read(), job.wait(TIME_LIMIT)


def needs_gpu(steps):
    return "device" in steps and not WITH_GPU


@pytest.fixture(scope="module")
def results():
    jobs = {"defaults": deadlock_with_defaults, "stopped": stop_a_waiting_rank}
    for name, (ranks, steps, settings, _) in DEADLOCKS.items():
        jobs[name] = partial(run_steps, ranks, steps, **settings)
    jobs |= {name: partial(run_steps, 2, steps) for name, steps in HEALTHY.items()}
    with side_by_side(jobs) as futures:
        yield futures


@pytest.mark.parametrize("name", DEADLOCKS)
def test_a_deadlock_ends_the_job_and_names_each_wait(results, name):
    _, steps, _, report = DEADLOCKS[name]
    if needs_gpu(steps):
        pytest.skip("built without CUDA")
    result = results[name].result()
    assert result.stderr.startswith(HEADLINE)
    assert summary_in(result.stderr) == report
    assert result.stderr.count(HEADLINE) == 1
    assert result.returncode == 1


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_job_finishes_without_a_word(results, name):
    if needs_gpu(HEALTHY[name]):
        pytest.skip("built without CUDA")
    result = results[name].result()
    assert (result.stderr, result.returncode) == ("", 0)


def test_a_rank_that_is_stopped_in_a_wait_is_not_deadlocked(results):
    errors, code = results["stopped"].result()
    assert HEADLINE not in errors
    assert code == 0


def test_the_report_has_the_programs_own_calls(results):
    stacks = results["two receives"].result().stderr.split(f"weft: call stacks on {HOST}:\n")[1]
    assert re.match(r"  ranks 0-1:\n(    .* at hang_steps\S+\n)+weft: ", stacks)


def test_a_program_without_a_launcher_is_watched_too():
    result = run(HANG_STEPS, "recv=0,1", env=environment_with())
    assert summary_in(result.stderr) == [f"rank 0: MPI_Recv: receive from rank 0, tag 1, {WORLD}"]
    assert result.returncode == 1


def test_a_deadlock_is_proved_under_prterun():
    need_programs("prterun")
    launcher = ["prterun", "--allow-run-as-root", "--host", "localhost:2", "--bind-to", "none"]
    program = ["env", "-u", "LD_LIBRARY_PATH", HANG_STEPS, *RECEIVES.split()]
    result = run(*launcher, *program, env=environment_with() | {"PATH": PATH})
    assert summary_in(result.stderr) == RECEIVES_REPORT
    assert result.returncode == 1


def test_with_the_defaults_a_deadlock_ends_within_25_seconds(results):
    result, seconds = results["defaults"].result()
    assert summary_in(result.stderr) == RECEIVES_REPORT
    assert result.returncode == 1
    assert 10 < seconds < 25
