"""Shared memory within hosts and TCP between them, at once."""

import os
from pathlib import Path

import pytest

from launching import MPIRUN, lines_of

HOSTS = ["n1", "n2", "n3"]
MEBIBYTE = 1 << 20

# Ranks 0 and 1 share n2, and rank 2 is on mpirun's host.
UNEQUAL = ["-H", "n2:2,n1:1,n3:1"]

# Ranks 0 and 3 share n1.
INTERLEAVED = ["-H", "n1:2,n2:1,n3:1", "--map-by", "node"]

# Leaves out the cases that take every rank to be on one node.
NOT_FOR_ONE_NODE = '~"ranks of one node*" ~"splits by hardware*"'


def mpi_test(name):
    return Path(os.environ["MPI_TESTS"]) / f"{name}_test"


def with_fake_gpu():
    if not os.environ["WITH_GPU"]:
        pytest.skip("this build has no CUDA")
    return [os.environ["WITH_GPU"], "--fake"]


def mebibytes_received(cluster, link):
    return [cluster.bytes_received(host, link) // MEBIBYTE for host in HOSTS]


def assert_passes_over_tcp(cluster, *arguments):
    result = cluster.mpirun(*arguments)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "All tests passed" in result.stdout
    # Connecting alone takes a few hundred bytes.
    assert all(cluster.bytes_received(host, "data") > 4096 for host in HOSTS)


@pytest.mark.parametrize(
    ("pair", "over_tcp"), [("0,1", [0, 0, 0]), ("1,2", [1, 1, 0]), ("0,3", [0, 1, 1])]
)
def test_only_traffic_between_hosts_uses_the_network(cluster, traffic, pair, over_tcp):
    assert len(lines_of(cluster.mpirun(*UNEQUAL, traffic, f"swap={pair}", "allreduce"))) == 4
    assert mebibytes_received(cluster, "data") == over_tcp
    assert mebibytes_received(cluster, "control") == [0, 0, 0]
    assert mebibytes_received(cluster, "lo") == [0, 0, 0]


@pytest.mark.parametrize(
    ("name", "placement"),
    [
        ("point_to_point", UNEQUAL),
        ("communicator", INTERLEAVED),
        ("communicator_inter", UNEQUAL),
        ("session", UNEQUAL),
        ("window", UNEQUAL),
    ],
)
def test_programs_with_host_memory_pass(cluster, name, placement):
    assert_passes_over_tcp(cluster, *placement, mpi_test(name), NOT_FOR_ONE_NODE)


@pytest.mark.parametrize(
    ("name", "placement"),
    [
        ("collectives", INTERLEAVED),
        ("datatype", UNEQUAL),
        ("device_messages", UNEQUAL),
        ("device_usage", INTERLEAVED),
    ],
)
def test_programs_with_device_memory_pass(cluster, name, placement):
    assert_passes_over_tcp(cluster, *placement, *with_fake_gpu(), mpi_test(name))


def test_ranks_of_several_hosts_share_a_file(cluster):
    # The random views take most of its time, and the mpi suite runs them over UCX.
    assert_passes_over_tcp(cluster, *INTERLEAVED, mpi_test("file"), '~"random views*"')


def test_the_loss_of_one_packet_in_a_hundred_corrupts_nothing(cluster, traffic):
    for host in HOSTS:
        cluster.drop(host, "iifname data numgen inc mod 100 == 50")
    swaps = ["swap=0,2", "swap=2,3", "swap=3,1"] * 10
    assert len(lines_of(cluster.mpirun(*UNEQUAL, traffic, *swaps, "allreduce"))) == 4
    assert_passes_over_tcp(cluster, *UNEQUAL, mpi_test("point_to_point"))
    assert all(cluster.packets_dropped(host) > 0 for host in HOSTS)


def test_ranks_of_one_host_in_separate_network_namespaces_use_tcp(cluster, traffic):
    same_name = ["unshare", "--uts", "sh", "-c", 'hostname twin; exec "$@"', "sh"]
    result = cluster.mpirun("-H", "n1,n2", *same_name, traffic, "swap=0,1", "allreduce")
    assert lines_of(result) == ["rank 0 of 2", "rank 1 of 2"]
    assert mebibytes_received(cluster, "data") == [1, 1, 0]


@pytest.mark.parametrize(
    "container",
    [
        ["unshare", "--ipc", "--mount", "sh", "-c", 'mount -t tmpfs none /dev/shm; exec "$@"'],
        ["unshare", "--ipc", "--pid", "--fork", "--mount-proc", "sh", "-c", '"$@"'],
        ["unshare", "--ipc", "--uts", "sh", "-c", 'hostname "box$PMIX_RANK"; exec "$@"'],
    ],
    ids=["own shared memory", "own process numbers", "own host name"],
)
def test_ranks_of_one_host_in_separate_containers_communicate(cluster, traffic, container):
    steps = [traffic, "swap=0,1", "swap=2,1", "allreduce"]
    result = cluster.run(MPIRUN, "-n", 3, *container, "sh", *steps)
    assert lines_of(result) == [f"rank {rank} of 3" for rank in range(3)]
