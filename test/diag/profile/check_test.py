"""WEFT_CHECK: damaged data, and collective calls that differ."""

import os
import re

import pytest

from launching import lines_of
from profiling import WORKLOAD, faulty, job

WORLD = "MPI_COMM_WORLD disagree about the"
PERSISTENT = f"{WORLD} operator: MPI_MIN on rank 3; MPI_SUM on ranks 0-2"
REFUSALS = {
    "call": f"{WORLD} call: MPI_Barrier on rank 3; MPI_Bcast on ranks 0-2",
    "form": f"{WORLD} call: MPI_Ibarrier on rank 3; MPI_Barrier on ranks 0-2",
    "root": f"{WORLD} root: 1 on rank 3; 0 on ranks 0-2",
    "size": f"{WORLD} size: 0 bytes on rank 3; 8 bytes on ranks 0-2",
    "operator": f"{WORLD} operator: MPI_MAX on rank 3; MPI_SUM on ranks 0-2",
    "commuting": f"{WORLD} operator: a user's non-commutative operator on rank 3; "
    "a user's commutative operator on ranks 0-2",
    "nonblocking": f"{WORLD} root: 1 on rank 3; 0 on ranks 0-2",
    "persistent": PERSISTENT,
    "restarted": PERSISTENT,
    "gather": f"{WORLD} size: rank 3 sends 4 bytes to rank 1, which expects 8",
    "scatter": f"{WORLD} size: rank 1 sends 8 bytes to rank 3, which expects 4",
    "alltoallv": f"{WORLD} size: rank 3 sends 8 bytes to rank 2, which expects 4; "
    "rank 3 sends 0 bytes to rank 3, which expects 4",
    "reduce_scatter": f"{WORLD} size: rank 3 sends 8 bytes to rank 2, which expects 4; "
    "rank 0 sends 4 bytes to rank 3, which expects 0",
    "neighbors": "the line disagree about the size: "
    "rank 3 sends 8 bytes to rank 2, which expects 4",
}


@pytest.fixture(scope="module")
def outcomes():
    """The verdict and the text of each case of disagreements.cpp, for each rank."""
    found = {}
    for line in lines_of(job("-n", 4, WORKLOAD, "disagree", WEFT_CHECK="1")):
        name, _, verdict, text = line.split(" ", 3)
        cause = text.partition("WEFT_CHECK: the ranks of ")[2].removesuffix(")")
        found.setdefault(name, []).append((verdict, cause))
    return found


@pytest.mark.parametrize("case", REFUSALS)
def test_every_rank_is_told_who_disagrees(outcomes, case):
    assert outcomes[case] == [("refused:", REFUSALS[case])] * 4


@pytest.mark.parametrize("case", ["twins", "afterwards"])
def test_calls_that_agree_go_ahead(outcomes, case):
    assert outcomes[case] == [("done:", "")] * 4


def test_no_correct_collective_is_refused_in_any_form():
    lines = lines_of(job("-n", 3, os.environ["COLLECTIVES_TEST"], WEFT_CHECK="1"))
    assert any(line.startswith("All tests passed") for line in lines)


def test_the_groups_of_an_intercommunicator_are_told_apart(outcomes):
    start = "the bridge disagree about the root: "
    split = "local rank 1 on remote rank 1; local rank 0 on local rank 0 and remote rank 0"
    assert outcomes["inter_root"][0] == ("refused:", start + split)
    assert [verdict for verdict, _ in outcomes["inter_root"]] == ["refused:"] * 4
    absent = " rank 1 is named as the root, but passes MPI_PROC_NULL"
    sides = ["local", "local", "remote", "remote"]
    assert outcomes["no_root"] == [("refused:", start + side + absent) for side in sides]


@pytest.mark.parametrize(
    ("steps", "size", "call"),
    [
        (["send"], 1237, "MPI_Recv"),
        (["bcast"], 1237, "MPI_Bcast"),
        (["device", "bcast"], 1237, "MPI_Bcast"),
        (["device", "send"], 1237, "MPI_Recv"),
        (["device", "send"], 300_007, "MPI_Recv"),
    ],
    ids=["shared memory", "collective", "staged collective", "staged", "IPC"],
)
def test_a_flipped_bit_ends_the_job_and_would_otherwise_go_unnoticed(steps, size, call):
    program = [WORKLOAD, *steps[:-1], f"{steps[-1]}={size}"]
    ranks = ["-n", 1, *program, ":", "-n", 1, *faulty(DAMAGE_COPY_OF=size), *program]
    assert lines_of(job(*ranks, fake_gpu=True)) == ["damaged"]
    result = job(*ranks, fake_gpu=True, WEFT_CHECK="1")
    assert result.returncode != 0
    assert not result.stdout
    assert f"rank 1: {call}: WEFT_CHECK: the message of {size} bytes from rank 0" in result.stderr


def test_a_block_that_is_damaged_on_the_board_ends_the_job():
    program = [WORKLOAD, "allgather=1237"]
    ranks = ["-n", 1, *faulty(DAMAGE_COPY_OF=1237), *program, ":", "-n", 1, *program]
    assert lines_of(job(*ranks)) == ["damaged"]
    result = job(*ranks, WEFT_CHECK="1")
    assert result.returncode != 0
    assert "1: MPI_Allgather: WEFT_CHECK: the message of 1237 bytes from rank 0" in result.stderr


def test_intact_device_data_passes_on_every_path():
    steps = ["device", "send=1000", "send=3145729", "bcast=1000", "bcast=3145729"]
    assert lines_of(job("-n", 2, WORKLOAD, *steps, WEFT_CHECK="1")) == ["intact"] * 4


def test_a_job_that_checks_cannot_be_connected_to_one_that_does_not():
    result = job("-n", 1, WORKLOAD, "turn_on=WEFT_CHECK", f"spawn={WORKLOAD}")
    assert result.returncode != 0
    assert re.search("must be alike.*WEFT_CHECK=[01].*WEFT_CHECK=[01]", result.stderr)
