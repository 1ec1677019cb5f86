"""Spawned and connected jobs under prterun, and on hosts that are network namespaces."""

import pytest

from cluster import need_programs
from launching import MPIRUN, TIME_LIMIT, descriptions_in, lines_of

MEBIBYTE = 1 << 20
CLOSING_STEPS = ["greet", "disconnect"]


@pytest.fixture
def prterun():
    need_programs("prterun")
    return ["prterun", "--allow-run-as-root", "-x", "WEFT_YIELD", "-x", "UCX_NET_DEVICES"]


def hosts_in(result):
    return [description["host"] for description in descriptions_in(result)]


def test_prterun_spawns_on_another_host_and_keeps_names(hosts, prterun, dpm_steps):
    before = hosts.bytes_received("n2", "data")
    parents = ["hint:host=n2", "spawn=2", *CLOSING_STEPS, "await=child", *CLOSING_STEPS]
    children = ["describe", "serve=child", *CLOSING_STEPS]
    result = hosts.run(
        *prterun,
        "--host",
        "n1:1,n2:2",
        "-n",
        1,
        dpm_steps,
        *parents,
        "--",
        *CLOSING_STEPS,
        *children,
    )
    assert [line.split()[5] for line in lines_of(result)[1:]] == ["host=n2"] * 2
    assert hosts.bytes_received("n2", "data") > before + MEBIBYTE


def test_under_prterun_a_child_that_never_calls_init_is_an_error(hosts, prterun, dpm_steps):
    result = hosts.run(*prterun, "-n", 1, dpm_steps, "return-errors", "program=true", "spawn=1")
    assert "error=spawn" in result.stdout


def test_mpirun_spawns_on_the_hosts_that_its_job_has_left_free(hosts, dpm_steps):
    steps = [dpm_steps, "spawn=3", *CLOSING_STEPS, "--", "describe", *CLOSING_STEPS]
    assert hosts_in(hosts.mpirun("-n", 1, "--host", "n1:2,n2,n3", *steps)) == ["n1", "n2", "n3"]


def test_a_program_without_a_launcher_spawns_on_a_named_host(hosts, prterun, dpm_steps):
    result = hosts.run(dpm_steps, "hint:host=n3", "spawn=1", "greet", "--", "describe", "greet")
    assert hosts_in(result) == ["n3"]


def test_separate_mpiruns_on_two_hosts_connect_by_port_name(hosts, dpm_steps, tmp_path):
    port = tmp_path / "port"
    with hosts.start(MPIRUN, "-n", 2, dpm_steps, f"accept={port}", *CLOSING_STEPS) as server:
        hosts.output_on("n2", MPIRUN, "-n", 2, dpm_steps, f"connect={port}", *CLOSING_STEPS)
        assert server.communicate(timeout=TIME_LIMIT) == ("", "")
        assert server.returncode == 0
