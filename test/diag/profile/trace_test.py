"""mpirun --trace, and NVTX ranges."""

import os
import random
import re

import pytest

from launching import HOST, refusal_in
from profiling import INTRUDER, WORKLOAD, assert_barriers_overlap, calls_of, events_in, faulty, job


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "a trace.json"


def test_every_rank_has_its_calls_with_their_arguments(trace):
    steps = ["send=100", "barriers=2", "thread"]
    result = job("--trace", trace.name, "-wdir", "/", "-n", 2, WORKLOAD, *steps, cwd=trace.parent)
    events = events_in(result, trace)
    world = {"communicator": "MPI_COMM_WORLD", "bytes": 100, "tag": 7}
    assert [each["args"] for each in calls_of(events, 0, "MPI_Send")] == [world | {"peer": 1}]
    assert [each["args"] for each in calls_of(events, 1, "MPI_Recv")] == [world | {"peer": 0}]
    for rank in range(2):
        (title,) = calls_of(events, rank, "process_name")
        assert title["args"]["name"] == f"rank {rank} on {HOST}"
        assert len(calls_of(events, rank, "MPI_Init_thread")) == 1
        assert [each["tid"] for each in calls_of(events, rank, "MPI_Barrier")] == [1, 1, 2]


def test_clocks_that_differ_are_brought_into_line(trace):
    program = [WORKLOAD, "barriers=3"]
    ahead = [*faulty(CLOCK_AHEAD=5000), *program]
    result = job("--trace", trace, "-n", 1, *program, ":", "-n", 1, *ahead, ":", "-n", 1, *program)
    assert_barriers_overlap(events_in(result, trace), 3)


def test_any_bytes_in_a_name_stay_text(trace):
    chance = random.Random(6)
    pieces = [bytes([byte]) for byte in range(1, 256)] + [each.encode() for each in 'é€😀"\\'] * 20
    names = [b"n" + b"".join(chance.choices(pieces, k=12)) + b"n" for _ in range(300)]
    names += [b'"}]},{"ph":"X', b"\xed\xa0\x80", b"\xc0\xaf", b"\xf4\x90\x80\x80", b"cut \xe2\x82"]
    steps = [step for name in names for step in ("name=" + os.fsdecode(name), "barriers=1")]
    events = events_in(job("--trace", trace, "-n", 1, WORKLOAD, *steps), trace)
    found = [each["args"]["communicator"] for each in calls_of(events, 0, "MPI_Barrier")]
    expected = [name.decode(errors="replace") for name in names]
    # Python replaces a broken sequence as a whole, and Weft each of its bytes.
    assert [re.sub("\ufffd+", "?", name) for name in found] == [
        re.sub("\ufffd+", "?", name) for name in expected
    ]


def test_calls_past_the_limit_are_left_out_and_counted(trace):
    result = job("--trace", trace, "-n", 2, WORKLOAD, "barriers=500", WEFT_TRACE_LIMIT="8K")
    events = events_in(result, trace)
    kept = [len(calls_of(events, rank, "MPI_Barrier")) for rank in range(2)]
    assert 100 < kept[0] == kept[1] < 200
    assert f"the trace leaves out the last {1000 - sum(kept)} calls" in result.stderr
    (title,) = calls_of(events, 1, "process_name")
    assert f"its last {500 - kept[1]} calls are left out" in title["args"]["name"]


def test_a_trace_of_many_chunks_loses_nothing(trace):
    steps = ["pcontrol=0", "barriers=7", "pcontrol=1", "barriers=9000", "poll=5000"]
    events = events_in(job("--trace", trace, "-n", 2, WORKLOAD, *steps), trace)
    assert trace.stat().st_size > 2 << 20
    for rank in range(2):
        assert len(calls_of(events, rank, "MPI_Barrier")) == 9000
        polls = [each["args"].get("calls", 1) for each in calls_of(events, rank, "MPI_Iprobe")]
        assert sum(polls) == 5000 > len(polls)


def test_later_sessions_add_to_the_trace(trace):
    steps = ["session", "barriers=1", "session", "barriers=4"]
    events = events_in(job("-n", 2, WORKLOAD, *steps, WEFT_TRACE=str(trace)), trace)
    assert len(calls_of(events, 1, "MPI_Barrier")) == 5
    assert_barriers_overlap(events, 2)


def test_a_spawned_job_has_a_trace_of_its_own(trace):
    result = job("--trace", trace, "-n", 2, WORKLOAD, f"spawn={WORKLOAD}", WEFT_CHECK="1")
    assert len(calls_of(events_in(result, trace), 1, "MPI_Comm_spawn")) == 1
    (childs,) = trace.parent.glob(f"a trace.{HOST}.*.json")
    assert len(calls_of(events_in(result, childs), 0, "MPI_Comm_get_parent")) == 1


@pytest.mark.parametrize(
    ("name", "cause"), [("missing/trace", "No such file"), ("pipe", "No such device")]
)
def test_a_file_that_cannot_be_written_stops_the_job_at_its_start(name, cause, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    result = job("--trace", tmp_path / name, "-n", 2, WORKLOAD, "send=1")
    assert (result.returncode, result.stdout) == (1, "")
    assert f'WEFT_TRACE: cannot write the trace to "{tmp_path / name}": {cause}' in result.stderr


def test_a_file_that_stops_growing_is_left_whole_and_the_job_succeeds(trace):
    steps = ["barriers=1000", "file_limit=200000"]
    result = job("--trace", trace, "-n", 2, WORKLOAD, *steps)
    assert len(calls_of(events_in(result, trace), 0, "MPI_Barrier")) == 1000
    assert "the trace is incomplete: cannot write the trace to" in result.stderr


def test_the_option_needs_a_file():
    assert "--trace needs the name of a file" in refusal_in(job("--trace", "-n", 1, WORKLOAD))


@pytest.mark.skipif(not os.environ["HAS_NVTX"], reason="this build has no NVTX")
def test_an_attached_nvtx_tool_gets_a_range_for_each_call_unless_that_is_turned_off():
    result = job("-n", 1, WORKLOAD, "barriers=1", NVTX_INJECTION64_PATH=INTRUDER)
    calls = ["MPI_Comm_rank", "MPI_Barrier", "MPI_Finalize"]
    assert result.stdout == "".join(f"push Weft {call}\npop Weft\n" for call in calls)
    result = job("-n", 1, WORKLOAD, "barriers=1", NVTX_INJECTION64_PATH=INTRUDER, WEFT_NVTX="0")
    assert (result.returncode, result.stdout) == (0, "")
