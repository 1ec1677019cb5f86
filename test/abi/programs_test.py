"""Whole programs: how they start, how they end, and what they are told when they go wrong."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

SCENARIOS = os.environ["SCENARIOS"]
TOUR = "Weft: 2 values with tag 7 from 1, sum 3\n"
UCX = {"WEFT_BTL": "ucx", "UCX_TLS": "self,sm,tcp", "UCX_NET_DEVICES": "lo", "UCX_MODULES": "^cuda"}


def run(*command, ranks=None, **environment):
    launcher = [os.environ["MPIRUN"], "-n", str(ranks)] if ranks else []
    return subprocess.run(
        [*launcher, *command],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=60,
    )


def is_sanitized():
    return "san.so" in run("readelf", "--dynamic", os.environ["LIBRARY"]).stdout


@pytest.mark.parametrize(
    ("scenario", "output"),
    [
        ("tour", TOUR),
        ("finalize_at_exit", ""),
        ("skip_exit_handlers", ""),
        ("buffered_at_end", "xx\n"),
        ("session_only", "2\n2\n"),
        ("session_after_world", "2\n2\n"),
    ],
)
def test_a_correct_program_ends_quietly(scenario, output):
    result = run(SCENARIOS, scenario, ranks=2)
    assert (result.returncode, result.stdout, result.stderr) == (0, output, "")


def test_a_session_starts_while_other_ranks_are_still_leaving_the_world():
    for _ in range(10):
        result = run(SCENARIOS, "session_after_world", ranks=6)
        assert (result.returncode, result.stdout, result.stderr) == (0, "6\n" * 6, "")


@pytest.mark.parametrize("path", [{}, UCX], ids=["node", "ucx"])
@pytest.mark.parametrize("ending", ["", "_beside_session", "_of_session"])
def test_finalizing_delivers_to_freed_receives_and_passes_over_unmatched_ones(ending, path):
    result = run(SCENARIOS, "freed_receives" + ending, ranks=3, **path)
    assert (result.returncode, result.stdout, result.stderr) == (0, "7 7 7 7\n", "")


def test_finalizing_does_not_wait_for_the_source_of_an_earlier_sessions_freed_receive():
    result = run(SCENARIOS, "freed_receive_of_earlier_session", ranks=2)
    assert (result.returncode, result.stdout) == (0, "7\n")


def test_a_rank_that_finalizes_closes_its_ports_before_it_waits_for_the_others():
    result = run(SCENARIOS, "connect_to_finalizing_rank", ranks=2)
    assert (result.returncode, result.stdout) == (0, "closed\n")


@pytest.mark.parametrize("scenario", ["many_attributes", "many_info_keys"])
def test_the_cost_of_a_key_does_not_grow_with_their_number(scenario):
    assert run(SCENARIOS, scenario).stdout == "300000\n"


def run_uneven(case, ranks, **environment):
    return run(os.environ["UNEVEN_COUNTS"], *case.split(), ranks=ranks, **environment)


@pytest.mark.parametrize("ranks", [2, 3])
@pytest.mark.parametrize("counts", ["10 60000", "10 200000", "20000 60000", "70000 200000"])
def test_a_bcast_on_one_node_fills_the_front_of_longer_receives(counts, ranks):
    result = run_uneven("bcast " + counts, ranks)
    assert (result.returncode, result.stdout, result.stderr) == (0, "right\n" * ranks, "")


@pytest.mark.parametrize(
    ("case", "ranks", "environment"),
    [
        ("bcast 60000 10", 3, {}),
        ("allgather 10 60000", 3, {}),
        ("allreduce 10 60000", 3, {}),
        ("allreduce 2000 60000", 2, {}),
        ("reduce 60000 10", 3, {}),
        ("ibcast 30000 60000", 3, {"WEFT_COLL_ALGORITHMS": "bcast=scatter_allgather"}),
        ("gather 2 1", 4, {"WEFT_COLL_ALGORITHMS": "gather=binomial"}),
    ],
)
def test_counts_that_differ_give_an_error_and_spare_the_communicator(case, ranks, environment):
    result = run_uneven(case, ranks, **environment)
    assert (result.returncode, result.stderr) == (0, "")
    assert "counts and datatypes must match" in result.stdout and "wrong" not in result.stdout


@pytest.mark.parametrize(
    ("case", "environment"),
    [
        ("bcast 10 60000", UCX),
        ("gather 60000 10", {}),
        ("allreduce 0 10", {}),
        ("alltoall 2 1", {}),
    ],
)
def test_ranks_that_are_stuck_because_counts_differ_end_the_job_by_name(case, environment):
    result = run_uneven(case, 4, **environment)
    assert result.returncode != 0
    assert f"MPI_{case.split()[0].capitalize()} cannot complete: in its comm" in result.stderr


def test_a_long_wait_does_not_end_a_job_whose_longer_receive_works():
    result = run_uneven("gather 2 1 late", 3)
    assert (result.returncode, result.stdout, result.stderr) == (0, "right\n" * 3, "")


@pytest.fixture
def memcheck():
    if shutil.which("valgrind") is None:
        pytest.skip("needs valgrind")
    if is_sanitized():
        pytest.skip("Valgrind cannot run a sanitized library")
    return ["valgrind", "--quiet", "--error-exitcode=9", os.environ["PEER_WRITES"]]


def test_memcheck_finds_nothing_in_memory_that_a_peer_has_written(memcheck):
    result = run(*memcheck, ranks=2)
    assert (result.returncode, result.stderr) == (0, "")


def test_memcheck_on_one_rank_finds_only_the_element_of_a_window_that_nobody_wrote(memcheck):
    result = run(*memcheck, "too_much", ":", "-n", "1", memcheck[-1], ranks=1)
    assert result.returncode == 9
    assert result.stderr.count("uninitialised") == 1 and "windows" in result.stderr


def test_the_default_handler_names_rank_call_and_cause_and_ends_the_job():
    result = run(SCENARIOS, "truncation", ranks=2)
    assert result.returncode != 0
    line = "weft: rank 1: MPI_Recv: message of 8 bytes from rank 0 (tag 7) does not fit the 4-byte"
    assert line in result.stderr


def test_abort_gives_the_job_its_code():
    assert run(SCENARIOS, "abort_one", ranks=2).returncode == 42


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        ("too_early", "MPI_Comm_rank: called before MPI_Init"),
        ("too_late", "MPI_Comm_rank: called after MPI_Finalize"),
    ],
)
def test_a_call_that_cannot_work_gets_one_line(scenario, words):
    result = run(SCENARIOS, scenario)
    assert result.returncode != 0
    assert words in result.stderr and result.stderr.count("\n") == 1


def test_a_bad_setting_gets_one_line():
    result = run(SCENARIOS, "tour", WEFT_EAGER_LIMIT="plenty")
    assert result.returncode != 0
    assert "WEFT_EAGER_LIMIT" in result.stderr and result.stderr.count("\n") == 1


def test_a_profiling_tool_sees_the_programs_calls_and_no_others():
    assert run(os.environ["PROFILED"]).stdout == "1 barrier, 0 sends\n"


def test_a_program_built_against_mpich_runs_on_weft(mpich, tmp_path):
    library = Path(os.environ["LIBRARY"])
    if is_sanitized():
        pytest.skip("a sanitized library needs a sanitized program")
    program = tmp_path / "built_for_mpich"
    source = Path(__file__).with_name("scenarios.c")
    flags = ["-DMPI_ABI", f"-I{mpich}/include", f"-L{mpich}/lib", f"-Wl,-rpath-link={mpich}/lib"]
    built = run("cc", source, *flags, "-lmpi_abi", "-o", program)
    assert built.returncode == 0, built.stderr
    assert run(program, "tour", ranks=2, LD_LIBRARY_PATH=str(library.parent)).stdout == TOUR
