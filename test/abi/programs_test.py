"""Whole programs: how they start, how they end, and what they are told when they go wrong."""

import os
import subprocess
from pathlib import Path

import pytest

SCENARIOS = os.environ["SCENARIOS"]
TOUR = "Weft: 2 values with tag 7 from 1, sum 3\n"


def run(*command, ranks=None, **environment):
    launcher = [os.environ["MPIRUN"], "-n", str(ranks)] if ranks else []
    return subprocess.run(
        [*launcher, *command],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=60,
    )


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
    if "san.so" in run("readelf", "--dynamic", library).stdout:
        pytest.skip("a sanitized library needs a sanitized program")
    program = tmp_path / "built_for_mpich"
    source = Path(__file__).with_name("scenarios.c")
    flags = ["-DMPI_ABI", f"-I{mpich}/include", f"-L{mpich}/lib", f"-Wl,-rpath-link={mpich}/lib"]
    built = run("cc", source, *flags, "-lmpi_abi", "-o", program)
    assert built.returncode == 0, built.stderr
    assert run(program, "tour", ranks=2, LD_LIBRARY_PATH=str(library.parent)).stdout == TOUR
