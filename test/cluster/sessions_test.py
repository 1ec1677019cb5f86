"""Sessions on several hosts, and programs that Slurm's variables reach by inheritance."""

import os
import pty
import shlex

import pytest

from launching import MPIRUN, TIME_LIMIT, lines_of
from session_orders import ORDERS, steps_of
from slurm import slurm_cluster

PROGRAM = os.path.abspath(os.environ["LIFETIME"])
SIZE = shlex.join([PROGRAM, "init", "size", "finalize"])


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    with slurm_cluster(tmp_path_factory.mktemp("slurm")) as cluster:
        cluster.variables["WEFT_YIELD"] = "always"
        yield cluster


def assert_quiet_success(result):
    """The launchers have remarks of their own."""
    assert lines_of(result) == []
    assert "weft" not in result.stderr


@pytest.mark.parametrize("order", ORDERS)
def test_sessions_start_and_end_in_any_order_under_srun(slurm, order, tmp_path):
    options = ["--mpi=pmix", "--nodes=2", "--ntasks=3"]
    result = slurm.run("srun", *options, PROGRAM, *steps_of(order, tmp_path))
    assert_quiet_success(result)


@pytest.mark.parametrize("order", ORDERS)
def test_sessions_start_and_end_in_any_order_under_prterun(cluster, order, tmp_path):
    steps = steps_of(order, tmp_path)
    # prterun ends a job in which only some ranks have ever connected to it.
    if not {"open", "init", "threads=3"} & set(steps):
        steps = ["open", "close", *steps]
    result = cluster.mpirun("--host", "n1:2,n2:1", PROGRAM, *steps)
    assert_quiet_success(result)


def test_finalize_under_srun_waits_for_the_ranks_of_other_hosts(slurm, tmp_path):
    flag = tmp_path / "flag"
    steps = ["init"]
    for rank in (0, 1):
        steps += [f"{rank}@touch={tmp_path}/{rank}", f"2@await={tmp_path}/{rank}"]
    # The others have reached MPI_Finalize, and get this long to leave it too soon.
    steps += ["2@run=sleep 0.3", f"2@touch={flag}", "finalize", f"run=test -e {flag}"]
    assert lines_of(slurm.run("srun", "--mpi=pmix", "-N2", "-n3", PROGRAM, *steps)) == []


def test_an_mpi_program_that_a_task_of_srun_runs_is_one_rank(slurm):
    steps = ["init", f"0@run={SIZE}", "finalize"]
    assert lines_of(slurm.run("srun", "--mpi=pmix", "--ntasks=2", PROGRAM, *steps)) == ["size=1"]


def typed_at_prompt(slurm, folder, plugin, command):
    """What a command prints in `srun --pty bash`, which has two tasks."""
    keyboard, terminal = pty.openpty()
    output = folder / "output"
    shell = ["srun", f"--mpi={plugin}", "--nodes=1", "--ntasks=2", "--pty", "bash", "--norc"]
    try:
        with slurm.start(*shell, stdin=terminal, stdout=terminal) as job:
            os.write(keyboard, f"{command} >{shlex.quote(str(output))} 2>&1; exit\n".encode())
            job.communicate(timeout=TIME_LIMIT)
    finally:
        os.close(keyboard)
        os.close(terminal)
    return output.read_text()


@pytest.mark.parametrize("plugin", ["none", "pmix"])
def test_a_program_typed_in_an_interactive_srun_is_one_rank(slurm, tmp_path, plugin):
    assert typed_at_prompt(slurm, tmp_path, plugin, SIZE) == "size=1\n"


@pytest.mark.parametrize("launcher", ["srun --overlap --mpi=pmix", MPIRUN])
def test_a_launcher_typed_in_an_interactive_srun_starts_one_job(slurm, tmp_path, launcher):
    output = typed_at_prompt(slurm, tmp_path, "pmix", f"{launcher} -n 2 {SIZE} </dev/null")
    assert output == "size=2\n" * 2


def test_plain_srun_typed_in_an_interactive_srun_still_stops(slurm, tmp_path):
    output = typed_at_prompt(slurm, tmp_path, "none", f"srun --overlap -n 2 {SIZE} </dev/null")
    assert "use `srun --mpi=pmix`" in output
