"""The ranks' input and output."""

import os
import select
import signal
import subprocess

import pytest

from launching import (
    MEMBER,
    MPIRUN,
    TIME_LIMIT,
    lines_of,
    mpirun,
    run,
    started,
    wait_until,
)

RANK = "$OMPI_COMM_WORLD_RANK"


def read_until(descriptor, ending):
    text = b""
    while not text.endswith(ending):
        assert select.select([descriptor], [], [], TIME_LIMIT)[0], text
        letter = os.read(descriptor, 1)
        assert letter, text
        text += letter
    return text


def test_lines_written_in_pieces_stay_whole():
    script = f"for i in $(seq 200); do printf {RANK}; printf {RANK}; echo {RANK}; done"
    assert lines_of(mpirun("-n", 4, "sh", "-c", script)) == sorted(
        ["000", "111", "222", "333"] * 200
    )


@pytest.mark.parametrize("errors", [subprocess.PIPE, subprocess.STDOUT])
def test_very_long_lines_stay_whole(errors):
    length = 3_000_000
    line = f"head -c {length} /dev/zero | tr '\\0' {RANK}; echo"
    result = mpirun("-n", 3, "sh", "-c", f"({line}; {line}) >&2 & {line}; wait", stderr=errors)
    lines = (result.stdout + (result.stderr or "")).splitlines()
    summary = sorted((line[0], len(line), line.count(line[0])) for line in lines)
    assert summary == sorted([(rank, length, length) for rank in "012"] * 3)


def test_last_lines_without_a_newline_are_kept_apart():
    assert lines_of(mpirun("-n", 3, "sh", "-c", f"printf end{RANK}")) == ["end0", "end1", "end2"]


def test_one_ranks_bytes_pass_unchanged():
    data = bytes(range(256)) * 4096
    assert mpirun("-n", 1, "cat", feed=data, text=False).stdout == data


def test_output_and_errors_stay_apart_and_can_be_tagged():
    result = mpirun("-n", 2, "--tag-output", "sh", "-c", "printf 'a\\nb\\n'; echo oops >&2")
    assert lines_of(result) == ["[0] a", "[0] b", "[1] a", "[1] b"]
    assert sorted(result.stderr.splitlines()) == ["[0] oops", "[1] oops"]


def test_only_rank_0_reads_the_input():
    result = mpirun("-n", 3, "sh", "-c", f'echo "{RANK}:$(cat)"', feed="text\n")
    assert lines_of(result) == ["0:text", "1:", "2:"]


def test_input_that_no_rank_wants_is_left_for_the_script():
    assert run("sh", "-c", f"{MPIRUN} -n 2 true; cat", feed="next line\n").stdout == "next line\n"


def test_a_prompt_shows_before_its_answer_and_does_not_silence_other_ranks(tmp_path):
    flag = tmp_path / "flag"
    asking = ["-n", 1, "sh", "-c", 'printf "name? "; read name; echo "hello $name"']
    talking = ["-n", 1, "sh", "-c", f"until [ -e {flag} ]; do sleep 0.01; done; echo busy"]
    with started(MPIRUN, *asking, ":", *talking, stdin=subprocess.PIPE) as job:
        assert read_until(job.stdout.fileno(), b"? ") == b"name? "
        flag.touch()
        assert read_until(job.stdout.fileno(), b"busy\n") == b"\nbusy\n"
        assert job.communicate("you\n", timeout=TIME_LIMIT)[0] == "hello you\n"


def test_a_ranks_printf_shows_while_it_runs():
    with started(MPIRUN, "-n", 1, MEMBER, "say=working", "hang") as job:
        assert read_until(job.stdout.fileno(), b"\n") == b"working\n"


def test_a_terminal_reaches_rank_0_and_ctrl_c_ends_the_job():
    keyboard, terminal = os.openpty()
    asking = '[ -t 0 ] && [ -t 1 ] && printf "name? " && read name && echo "hello $name"; sleep 60'
    job = ["-n", 1, "sh", "-c", asking, ":", "-n", 1, "sleep", 60]
    streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
    with started("setsid", "--ctty", MPIRUN, *job, **streams) as process:
        read_until(keyboard, b"name? ")
        os.write(keyboard, b"you\n")
        assert read_until(keyboard, b"hello you\r\n") == b"you\r\nhello you\r\n"
        os.write(keyboard, b"\x03")
        assert b"weft: ending the job on SIGINT" in read_until(keyboard, b"\n")
        assert process.wait(TIME_LIMIT) == 130
    os.close(keyboard)
    os.close(terminal)


def test_the_job_ends_quietly_when_its_reader_leaves():
    with started(MPIRUN, "-n", 2, "yes") as job:
        assert job.stdout.readline() == "y\n"
        job.stdout.close()
        assert job.wait(TIME_LIMIT) == 128 + signal.SIGPIPE
        assert job.stderr.read() == ""


def test_closed_standard_descriptors_do_no_harm():
    assert run("sh", "-c", f"{MPIRUN} -n 2 {MEMBER} exchange say=x <&- >&- 2>&-").returncode == 0


def test_output_that_cannot_be_written_is_a_failure():
    with open("/dev/full", "w") as full:
        result = mpirun("-n", 2, "echo", "result", stdout=full)
    assert result.returncode == 1
    assert result.stderr == "weft: cannot write the ranks' output: No space left on device\n"


def test_a_slow_reader_gets_everything_after_the_ranks_have_ended(tmp_path):
    with started(MPIRUN, "-n", 2, "sh", "-c", f"seq 20000; touch {tmp_path}/{RANK}") as job:
        wait_until(lambda: len(list(tmp_path.iterdir())) == 2)
        output = job.communicate(timeout=TIME_LIMIT)[0]
    assert sorted(map(int, output.split())) == sorted(list(range(1, 20001)) * 2)


def test_a_long_line_that_piled_up_behind_a_slow_reader_gets_through(tmp_path):
    # Rank 0 fills mpirun's queue. Rank 1 then writes a short line and as much as mpirun will hold.
    first, second = tmp_path / "first", tmp_path / "second"
    filling = f"yes | head -c 500000; touch {first}"
    piling = (
        f"until [ -e {first} ]; do sleep 0.01; done; echo; head -c 300000 /dev/zero; "
        f"touch {second}; head -c 300000 /dev/zero"
    )
    with started(MPIRUN, "-n", 1, "sh", "-c", filling, ":", "-n", 1, "sh", "-c", piling) as job:
        wait_until(second.exists)
        assert job.communicate(timeout=TIME_LIMIT)[0].count("\0") == 600000


def test_a_reader_that_never_reads_does_not_hold_up_the_time_limit():
    with started(MPIRUN, "-n", 2, "--timeout", 1, "yes") as job:
        assert job.wait(TIME_LIMIT) == 124
        assert job.stderr.read() == "weft: ending the job at its time limit of 1 s\n"
