"""mpirun --report."""

import pytest

from launching import HOST
from profiling import UCX, WORKLOAD, job, reports_in, seconds


def report_of(ranks, *steps, **variables):
    (report,) = reports_in(job("--report", "-n", ranks, WORKLOAD, *steps, **variables))
    return report


def test_there_is_no_report_unless_it_is_asked_for():
    result = job("-n", 2, WORKLOAD, "send=100")
    assert (result.returncode, result.stdout) == (0, "intact\n")
    assert "report" not in result.stderr


def test_calls_are_summed_over_the_ranks_with_the_bytes_that_moved():
    calls = report_of(3, "send=100", "send=924", "bcast=300", "barriers=5")["call"]
    assert {name: row[:2] for name, row in calls.items()} == {
        "MPI_Init_thread": ["3", "0 B"],
        "MPI_Comm_rank": ["3", "0 B"],
        "MPI_Send": ["2", "1.0 KiB"],
        "MPI_Recv": ["2", "1.0 KiB"],
        "MPI_Bcast": ["3", "900 B"],
        "MPI_Barrier": ["15", "0 B"],
    }
    times = [seconds(row[2]) for row in calls.values()]
    assert times == sorted(times, reverse=True)
    assert calls["MPI_Recv"][3] == calls["MPI_Recv"][2] + " (rank 1)"


@pytest.mark.parametrize(
    ("steps", "variables", "path", "amount"),
    [
        (["send=3145728"], {}, "shared memory", "3.0 MiB"),
        (["send=100", "send=3145728"], UCX, "UCX", "3.0 MiB"),
        (["device", "send=1000"], {}, "staged", "1000 B"),
        (["device", "send=3145728"], {}, "IPC", "3.0 MiB"),
    ],
)
def test_a_message_is_counted_on_its_own_path_alone(steps, variables, path, amount):
    paths = report_of(2, *steps, **variables)["path"]
    assert {name: row[1] for name, row in paths.items()} == {path: amount}
    assert seconds(paths[path][2]) > 0


def test_collectives_that_send_no_messages_have_paths_of_their_own():
    paths = report_of(3, "bcast=400", "device", "bcast=1048576")["path"]
    assert paths["mapped collectives"][:2] == ["3", "2.0 MiB"]
    assert paths["board collectives"][1] != "0 B"


@pytest.mark.parametrize(
    ("late", "step", "variables"),
    [
        (0, "send=8", {}),
        (1, "send=3145728", UCX),
        (2, "barriers=1", {}),
        (2, "barriers=1", {"WEFT_COLL_ALGORITHMS": "barrier=dissemination"}),
    ],
)
def test_the_late_rank_heads_those_that_were_waited_for(late, step, variables):
    report = report_of(3, "barriers=1", *[f"late={late}"] * 2, step, **variables)
    name, (by_others, own_wait) = next(iter(report["waited for"].items()))
    assert name == f"rank {late} on {HOST}"
    assert seconds(by_others) > seconds(own_wait)


def test_sessions_that_follow_the_world_have_one_report_of_their_own():
    steps = ["barriers=2", "session", "barriers=1", "session", "barriers=4"]
    first, second = reports_in(job("-n", 2, WORKLOAD, *steps, WEFT_REPORT="1"))
    assert (first["call"]["MPI_Barrier"][0], second["call"]["MPI_Barrier"][0]) == ("4", "10")


@pytest.mark.parametrize("setting", ["WEFT_REPORT", "WEFT_TRACE", "WEFT_CHECK"])
def test_ranks_that_disagree_about_a_setting_are_named(setting, tmp_path):
    program = [WORKLOAD, "barriers=1"]
    result = job("-n", 2, *program, ":", "-n", 1, "-env", setting, 1, *program, cwd=tmp_path)
    assert result.returncode == 1
    assert f"weft: {setting} is on for rank 2 but off for rank 1;" in result.stderr
