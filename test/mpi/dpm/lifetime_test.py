"""How MPI starts and ends in a process: sessions, children of ranks, and aborts without memory."""

import os
import shlex
import shutil

import pytest

from cluster import PATH, need_programs
from launching import HOST, clean_environment, lines_of, mpirun, run
from session_orders import ORDERS, steps_of

PROGRAM = os.path.abspath(os.environ["LIFETIME"])
LEAK_CHECKED = os.environ["LEAK_CHECKED"]
MPI_ERR_NO_MEM = 39

plain_malloc = pytest.mark.skipif(bool(os.environ["IS_SANITIZED"]), reason="needs glibc's malloc")


def assert_quiet_success(result):
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("btl", ["auto", "ucx"] if os.environ["HAS_UCX"] else ["auto"])
@pytest.mark.parametrize("order", ORDERS)
def test_sessions_start_and_end_in_any_order(order, btl, tmp_path):
    variables = clean_environment(WEFT_BTL=btl, WEFT_SILENCE="all", UCX_NET_DEVICES="lo")
    assert_quiet_success(mpirun("-n", 3, PROGRAM, *steps_of(order, tmp_path), env=variables))


@pytest.mark.parametrize("order", ORDERS)
def test_a_report_and_a_trace_make_no_session_wait(order, tmp_path):
    options = ["--report", "--trace", tmp_path / "trace", "-n", 3]
    assert lines_of(mpirun(*options, PROGRAM, *steps_of(order, tmp_path))) == []


@pytest.mark.skipif(not os.environ["HAS_UCX"], reason="built without UCX")
def test_sessions_reach_a_rank_in_another_container():
    if run("unshare", "--uts", "true").returncode != 0:
        pytest.skip("needs the right to make namespaces")
    steps = [PROGRAM, "open", "talk=0,1", "talk=1,2", "talk=0,1,2", "close"]
    apart = ["unshare", "--uts", "sh", "-c", f"hostname elsewhere && {shlex.join(steps)}"]
    variables = clean_environment(UCX_NET_DEVICES="lo")
    assert lines_of(mpirun("-n", 2, *steps, ":", "-n", 1, *apart, env=variables)) == []


def test_a_session_starts_after_the_other_rank_has_ended(tmp_path):
    first = ["sh", "-c", f"{shlex.quote(PROGRAM)} open close && touch ended"]
    steps = ["open", "close", "await=ended", "open", "size", "close"]
    result = mpirun("-n", 1, *first, ":", "-n", 1, PROGRAM, *steps, cwd=tmp_path)
    assert lines_of(result) == ["size=2"]


@pytest.mark.parametrize(
    ("ranks", "cause"),
    [("0,1,2", "exited without calling MPI_Init"), ("0,2", "exited without making a communicator")],
)
def test_a_rank_that_ends_while_a_session_waits_for_it_is_named(ranks, cause):
    result = mpirun("-n", 3, PROGRAM, "open", "2@close", "2@exit=0", f"talk={ranks}", "close")
    assert result.stderr.startswith(f"weft: rank 2 on {HOST} {cause}")
    assert result.returncode == 1


def test_a_rank_that_fails_between_two_sessions_ends_the_job():
    steps = ["open", "talk=0,1", "close", "1@exit=5", "open", "talk=0,1", "close"]
    assert mpirun("-n", 2, PROGRAM, *steps).returncode == 5


def test_a_rank_that_waits_in_a_session_is_watched_for_hangs(tmp_path):
    steps = ["open", f"1@await={tmp_path}/never", "talk=0,1"]
    result = mpirun("-n", 2, PROGRAM, *steps, env=clean_environment(WEFT_HANG_TIMEOUT="0.3"))
    assert "MPI_Comm_create_from_group" in result.stderr
    assert result.returncode == 124


@plain_malloc
@pytest.mark.parametrize("ranks", [1, 2])
def test_restarting_a_session_takes_no_more_memory(ranks):
    steps = ["restart=20", "0@heap", "restart=100", "0@heap"]
    early, late = map(int, mpirun("-n", ranks, PROGRAM, *steps).stdout.split())
    assert late - early < 100 * 200


@pytest.fixture(params=["mpirun", "prterun"])
def launch(request):
    if request.param == "mpirun":
        return mpirun
    need_programs("prterun")
    options = ["--allow-run-as-root", "--map-by", ":OVERSUBSCRIBE"]
    return lambda *words: run(shutil.which("prterun", path=PATH), *options, *words)


TOOL = shlex.join([PROGRAM, "init", "size", "finalize"])
TOOL_STEPS = {
    "during MPI": ["init", f"0@run={TOOL}", "finalize"],
    "after MPI": ["init", "finalize", f"0@run={TOOL}"],
    "in a session": ["open", f"0@run={TOOL}", "talk=0,1", "close"],
    "with an earlier environment": ["init", f"0@run=env -u MPIRUN_RANK_PROCESS {TOOL}", "finalize"],
    "as an orphan": ["init", f"0@run=({TOOL} &) | cat", "finalize"],
}


@pytest.mark.parametrize("when", TOOL_STEPS)
def test_an_mpi_program_that_a_rank_runs_is_one_rank(launch, when):
    assert lines_of(launch("-n", 2, PROGRAM, *TOOL_STEPS[when])) == ["size=1"]


def test_the_abort_of_a_program_that_a_rank_runs_spares_the_job():
    tool = f"0@run={shlex.quote(PROGRAM)} init abort=3; test $? = 3"
    assert_quiet_success(mpirun("-n", 2, PROGRAM, "init", tool, "finalize"))


@plain_malloc
@pytest.mark.parametrize("handlers", [[], ["return-errors"]], ids=["fatal", "returning"])
def test_abort_ends_the_job_with_its_code_when_memory_is_exhausted(handlers):
    result = mpirun("-n", 2, PROGRAM, "init", *handlers, "0@exhaust", "0@abort=42", "finalize")
    assert result.stderr == f"weft: rank 0 on {HOST} aborted the job with code 42\n"
    assert result.returncode == 42


@plain_malloc
def test_a_fatal_error_is_named_when_memory_is_exhausted():
    result = mpirun("-n", 2, PROGRAM, "init", "0@exhaust", "0@fail", "finalize")
    assert result.stderr.startswith("weft: rank 0: MPI_Send: out of host memory\n")
    assert result.returncode == MPI_ERR_NO_MEM


@plain_malloc
def test_an_error_returns_when_memory_is_exhausted():
    result = mpirun("-n", 1, PROGRAM, "init", "return-errors", "exhaust", "fail", "abort=42")
    assert (result.returncode, result.stderr.splitlines()[0]) == (42, "error")


def leak_checked(steps):
    if not LEAK_CHECKED:
        pytest.skip("needs AddressSanitizer")
    variables = {k: v for k, v in clean_environment().items() if not k.endswith("SAN_OPTIONS")}
    return mpirun("-n", 2, LEAK_CHECKED, *steps.split(), env=variables)


@pytest.mark.parametrize("steps", ["init finalize", "init finalize open talk=0,1 close"])
def test_a_correct_job_is_clean_under_address_sanitizer(steps):
    assert_quiet_success(leak_checked(steps))


def test_the_programs_own_leak_is_still_reported():
    result = leak_checked("init 0@leak finalize")
    assert "LeakSanitizer: detected memory leaks" in result.stderr
    assert "libpmix" not in result.stderr
