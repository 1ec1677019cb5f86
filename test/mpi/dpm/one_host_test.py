"""Spawned and connected jobs on one host: under mpirun, and from a program started without it."""

import os
import shutil
import signal
import socket
from pathlib import Path

import pytest

from launching import (
    AWKWARD_WORDS,
    HOST,
    MPIRUN,
    TIME_LIMIT,
    clean_environment,
    descriptions_in,
    is_running,
    lines_of,
    mpirun,
    run,
    started,
    wait_until,
    write_script,
)

NOBODY = 65534


@pytest.fixture(params=[[MPIRUN, "-n", 1], []], ids=["mpirun", "alone"])
def parent(request, dpm_steps):
    return [*request.param, dpm_steps]


def finish(process):
    output, errors = process.communicate(timeout=TIME_LIMIT)
    return process.returncode, output, errors


def test_each_command_gets_its_own_hints(parent, tmp_path):
    hints = [f"hint:wdir={tmp_path}", "hint:appnum=7", "hint:soft=2", f"hint:host={HOST}"]
    result = run(*parent, *hints, "spawn-pair=3", "greet", "--", "describe", "greet")
    seen = [(d["rank"], d["size"], d["appnum"], d["folder"]) for d in descriptions_in(result)]
    there = str(tmp_path)
    assert seen == [("0", "3", "0", os.getcwd()), ("1", "3", "7", there), ("2", "3", "7", there)]


def test_the_path_hint_and_the_first_error_handler(parent, dpm_steps):
    folder, name = os.path.split(dpm_steps)
    hints = [f"hint:path=/no/such:{folder}", "hint:mpi_initial_errhandler=mpi_errors_return"]
    (child,) = descriptions_in(run(*parent, *hints, f"program={name}", "spawn=1", "--", "describe"))
    assert child["errors"] == "return"


def test_arguments_and_variables_arrive_unchanged(parent):
    words = [word for word in [*AWKWARD_WORDS, ":"] if "\n" not in word]
    steps = [*(f"say={word}" for word in words), "print=KEPT", "print=CHANGED"]
    variables = clean_environment(KEPT="a 'b' $c", CHANGED="old")
    result = run(*parent, "hint:env=CHANGED=x=y", "spawn=1", "--", *steps, env=variables)
    assert lines_of(result) == sorted([*words, "KEPT=a 'b' $c", "CHANGED=x=y"])


def test_children_spawn_too_and_may_outlive_their_parents(parent):
    generation = ["spawn=1", "greet", "disconnect", "--", "greet", "disconnect"]
    assert lines_of(run(*parent, *generation, *generation, "say=last")) == ["last"]


# Whichever side comes first in the merged communicator provides its board.
@pytest.mark.parametrize("last", ["parent", "child"])
def test_children_that_have_ended_take_up_no_rings_or_boards(dpm_steps, last):
    steps = {
        "parent": ["respawn=2", "shared-memory", "respawn=20", "shared-memory"],
        "child": ["sign", "greet", "disconnect"],
    }
    steps[last].insert(0, "high")
    result = mpirun("-n", 1, dpm_steps, *steps["parent"], "--", *steps["child"])
    early, late = map(int, result.stdout.split())
    # A single child's two rings would take 576 KiB, and its board 524.
    assert late - early < 500


def test_children_that_have_ended_leave_no_mappings_and_nothing_in_the_server(dpm_steps):
    measure = ["mappings", "server-memory"]
    steps = ["respawn=5", *measure, "respawn=20", *measure]
    result = mpirun("-n", 1, dpm_steps, *steps, "--", "high", "sign", "greet", "disconnect")
    mappings, kibibytes, later_mappings, later_kibibytes = map(int, result.stdout.split())
    assert later_mappings == mappings
    if not os.environ["IS_SANITIZED"]:
        assert later_kibibytes - kibibytes < 20 * 10


def test_children_that_have_crashed_after_disconnecting_leave_no_mappings(dpm_steps):
    steps = ["respawn=3", "mappings", "respawn=5", "mappings"]
    result = mpirun(
        "-n", 1, dpm_steps, *steps, "--", "high", "sign", "greet", "disconnect", "crash"
    )
    early, late = result.stdout.split()
    assert early == late


@pytest.mark.parametrize("children", [1, 3])
@pytest.mark.parametrize(("step", "code"), [("abort=7", 7), ("crash", 137)])
def test_a_child_that_has_disconnected_fails_alone(parent, children, step, code):
    first = [f"spawn={children}", "outlive"]
    steps = [*first, *first, "say=survived", "--", "sign", "disconnect", step]
    result = run(*parent, *steps)
    assert result.stdout == "survived\n"
    assert result.stderr.count(" of spawned job ") == 2
    assert result.returncode == (code if MPIRUN in parent else 0)


def test_output_is_tagged_by_job(dpm_steps):
    result = mpirun("--tag-output", "-n", 1, dpm_steps, "say=a", "spawn=2", "--", "say=b")
    assert lines_of(result) == ["[0] a", "[1,0] b", "[1,1] b"]


@pytest.mark.parametrize(
    ("step", "code", "cause"),
    [("abort=7", 7, "aborted the job with code 7"), ("crash", 137, "was killed by SIGKILL")],
)
def test_a_failing_child_is_named_and_ends_its_parent(parent, step, code, cause):
    result = run(*parent, "spawn=1", "wait", "--", "say=last words", step)
    assert (result.returncode, result.stdout) == (code, "last words\n")
    assert f"weft: rank 0 of spawned job 1 on {HOST} {cause}" in result.stderr


def test_a_child_that_never_calls_init_is_no_hang(parent):
    result = run(*parent, "program=true", "spawn=1")
    assert result.returncode != 0
    assert "spawned job 1" in result.stderr
    assert "without calling MPI_Init" in result.stderr


def test_a_missing_program_is_named(parent):
    result = run(*parent, "program=no-such-program", "spawn=1")
    assert result.returncode != 0
    assert 'MPI_Comm_spawn: cannot find the program "no-such-program"' in result.stderr


def test_a_program_that_cannot_start_is_an_error_that_returns(parent, tmp_path):
    script = write_script(tmp_path / "script", "")
    script.write_text("#!/no/such/shell\n")
    result = run(*parent, "return-errors", f"program={script}", "spawn=2")
    assert lines_of(result) == ["error=spawn"]


def test_jobs_with_different_settings_are_refused(parent):
    result = run(*parent, "hint:env=WEFT_COLL_STAGE_LIMIT=1", "spawn=1")
    assert result.returncode != 0
    assert "connected jobs must be alike" in result.stderr


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_children_end_with_what_started_them(parent, ending):
    with started(*parent, "spawn=2", "wait", "--", "describe", "wait") as process:
        children = [int(process.stdout.readline().rpartition("=")[2]) for _ in range(2)]
        process.send_signal(ending)
        wait_until(lambda: not any(map(is_running, children)))


def test_an_mpirun_that_a_child_runs_starts_a_job_without_parents(dpm_steps):
    variables = clean_environment(MPIRUN_SPAWN_PORT="stale")
    (rank,) = descriptions_in(mpirun("-n", 1, dpm_steps, "describe", env=variables))
    assert rank["others"] == "0"


def test_an_installed_library_starts_the_mpirun_beside_it(dpm_steps, tmp_path):
    for folder in ("bin", "lib"):
        (tmp_path / folder).mkdir()
    shutil.copy(Path(MPIRUN).parents[1] / "api/libmpi_abi.so.1", tmp_path / "lib")
    variables = clean_environment(LD_PRELOAD=str(tmp_path / "lib/libmpi_abi.so.1"))
    assert f"missing from {tmp_path}/bin" in run(dpm_steps, "spawn=1", env=variables).stderr
    shutil.copy(MPIRUN, tmp_path / "bin")
    assert lines_of(run(dpm_steps, "spawn=1", "--", "say=child", env=variables)) == ["child"]


@pytest.mark.parametrize("last_step", ["disconnect", "free", "say="])
def test_separate_mpiruns_connect_by_port_name(dpm_steps, tmp_path, last_step):
    port = tmp_path / "port"
    with started(MPIRUN, "-n", 2, dpm_steps, f"accept={port}", "greet", last_step) as server:
        client = mpirun("-n", 1, dpm_steps, f"connect={port}", "describe", "greet", last_step)
        assert "others=2" in lines_of(client)[-1]
        assert finish(server)[0] == 0


def test_a_job_that_has_disconnected_may_end_or_fail_alone(dpm_steps, tmp_path):
    port = tmp_path / "port"
    ports = [f"{port}{number}" for number in range(3)]
    steps = [step for name in ports for step in (f"accept={name}", "greet", "disconnect")]
    with started(MPIRUN, "-n", 1, dpm_steps, *steps) as server:
        for name, ending, code in zip(ports, ["say=", "abort=3", "say="], [0, 3, 0], strict=True):
            assert (
                run(dpm_steps, f"connect={name}", "greet", "disconnect", ending).returncode == code
            )
        assert finish(server) == (0, "", "")


def test_the_failure_of_a_connected_job_ends_this_one(dpm_steps, tmp_path):
    port = tmp_path / "port"
    with started(MPIRUN, "-n", 2, dpm_steps, f"accept={port}", "greet", "wait") as server:
        run(dpm_steps, f"connect={port}", "greet", "crash")
        code, _, errors = finish(server)
    assert code != 0
    assert f"a job on {HOST} to which this one is connected has failed" in errors


def test_names_are_shared_only_within_a_scope(dpm_steps, tmp_path):
    scope = clean_environment(WEFT_NAME_SCOPE=str(tmp_path))
    with started(MPIRUN, "-n", 1, dpm_steps, "serve=ocean", "greet", env=scope) as server:
        assert server.stdout.readline() == "published\n"
        assert lines_of(run(dpm_steps, "return-errors", "visit=ocean")) == ["error=name"]
        assert lines_of(mpirun("-n", 2, dpm_steps, "visit=ocean", "greet", env=scope)) == []
        assert finish(server)[0] == 0


def test_two_programs_join_over_a_socket_and_leave_it_quiet(dpm_steps):
    one, other = socket.socketpair()
    with one, other:
        steps = [[f"join={end.fileno()}", "greet", "disconnect"] for end in (one, other)]
        with started(dpm_steps, *steps[0], pass_fds=[one.fileno()]) as first:
            assert lines_of(run(dpm_steps, *steps[1], pass_fds=[other.fileno()])) == []
            assert finish(first)[0] == 0
        for sender, receiver in [(one, other), (other, one)]:
            sender.send(b"x")
            assert receiver.recv(100) == b"x"


def test_accept_gives_up_at_its_timeout(dpm_steps, tmp_path):
    result = run(dpm_steps, "return-errors", "hint:timeout=1", f"accept={tmp_path / 'port'}")
    assert lines_of(result) == ["error=port"]


def test_connect_gives_up_without_a_hint_if_nobody_accepts(dpm_steps, tmp_path):
    port = tmp_path / "port"
    with started(dpm_steps, f"accept={port}") as server:
        wait_until(port.exists)
        server.send_signal(signal.SIGSTOP)
        environment = clean_environment(WEFT_CONNECT_TIMEOUT="0.5")
        result = run(dpm_steps, "return-errors", f"connect={port}", env=environment)
    assert lines_of(result) == ["error=port"]


def test_a_wrong_secret_is_turned_away_and_the_port_stays_open(dpm_steps, tmp_path):
    port, forged = tmp_path / "port", tmp_path / "forged"
    with started(dpm_steps, f"accept={port}", "greet") as server:
        wait_until(port.exists)
        fields = port.read_text().split(":")
        forged.write_text(":".join([*fields[:2], "0" * 32, *fields[3:]]))
        assert lines_of(run(dpm_steps, "return-errors", f"connect={forged}")) == ["error=port"]
        assert lines_of(run(dpm_steps, f"connect={port}", "greet")) == []
        assert finish(server)[0] == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="becoming another user needs root")
def test_another_user_can_neither_connect_nor_look_up_nor_spawn(dpm_steps, tmp_path):
    scope = clean_environment(WEFT_NAME_SCOPE=str(tmp_path))
    other_user = [dpm_steps, "return-errors", f"user={NOBODY}"]
    port = tmp_path / "port"
    with started(dpm_steps, f"accept={port}") as server:
        wait_until(port.exists)
        port.chmod(0o644)
        tmp_path.chmod(0o755)
        result = run(dpm_steps, f"user={NOBODY}", "connect=port", cwd=tmp_path)
        assert "the port belongs to another user" in result.stderr
        assert server.poll() is None
    with started(dpm_steps, "serve=ocean", env=scope) as server:
        assert server.stdout.readline() == "published\n"
        assert lines_of(run(*other_user, "visit=ocean", env=scope)) == ["error=name"]
    result = mpirun("-n", 1, *other_user, "program=/bin/true", "spawn=1", cwd="/")
    assert lines_of(result) == ["error=spawn"]
