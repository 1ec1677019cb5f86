"""Runs hang_steps.cpp under mpirun, and reads what it reports."""

import os
import re
import signal
import subprocess
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from launching import MPIRUN, clean_environment, run, started, wait_until

HANG_STEPS = os.path.abspath(os.environ["HANG_STEPS"])
WITH_GPU = os.environ["WITH_GPU"]
MEBIBYTE = 1 << 20


def environment_with(**settings: object) -> dict[str, str]:
    """Jobs run side by side, so their ranks yield. A deadlock is proved in a fifth of a second."""
    chosen = {"YIELD": "always", "SILENCE": "all", "HANG_DEADLOCK_TIME": 0.2} | settings
    return clean_environment(**{f"WEFT_{name}": str(value) for name, value in chosen.items()})


def command_for(ranks: int, steps: str, *options: object) -> list[object]:
    """The program's own buffer is in device memory after its step `device`."""
    gpu = [WITH_GPU] if "device" in steps.split() else []
    if gpu and re.search("fail-ending|fault-in-copy", steps):
        gpu.append("--fake")
    return [*gpu, MPIRUN, "--bind-to", "none", *options, "-n", ranks, HANG_STEPS, *steps.split()]


def run_steps(ranks: int, steps: str, *options: object, **settings: object) -> Any:
    result = run(*command_for(ranks, steps, *options), env=environment_with(**settings))
    result.stderr = re.sub("^with-gpu: .*\n", "", result.stderr)
    return result


def started_steps(ranks: int, steps: str, **settings: object) -> Any:
    command = command_for(ranks, steps)
    return started(*command, stdin=subprocess.PIPE, env=environment_with(**settings))


def read_pids(job: subprocess.Popen[str], ranks: int) -> list[int]:
    """What the step `pid` printed, by rank."""
    assert job.stdout
    pids = dict(map(int, job.stdout.readline().split()) for _ in range(ranks))
    return [pids[rank] for rank in range(ranks)]


def read_until(job: subprocess.Popen[str], words: str) -> str:
    assert job.stderr
    text = ""
    while words not in text:
        line = job.stderr.readline()
        assert line, text
        text += line
    return text


def read_stall_report(job: subprocess.Popen[str], rank: int) -> str:
    """The report proves that the rank is in a wait, and that its watchdog runs."""
    return read_until(job, f"rank {rank} has waited in vain") + read_until(job, "kill -URG")


def stop(pid: int) -> None:
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: "T (stopped)" in Path(f"/proc/{pid}/status").read_text())


def summary_in(errors: str) -> list[str]:
    """The lines under the first headline."""
    return [line.strip() for line in errors.split("weft: ")[1].splitlines()[1:]]


@contextmanager
def side_by_side(jobs: Mapping[str, Callable[[], Any]]) -> Iterator[dict[str, Future[Any]]]:
    with ThreadPoolExecutor(4) as pool:
        yield {name: pool.submit(job) for name, job in jobs.items()}
