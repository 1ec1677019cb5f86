"""Runs weft-bench once under a launcher, and keeps whatever it managed to print."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

WEFT = "weft"
START = "start"
MEMORY_KINDS = ["malloc", "pool", "shareable_pool", "vmm", "managed"]
SECONDS_TO_CLEAN_UP = 3
LINES_OF_EVIDENCE = 6


@dataclass(frozen=True)
class Contender:
    """An MPI in one configuration."""

    name: str
    launcher: Sequence[str]
    program: Path


@dataclass
class Job:
    contender: str
    buffers: str
    ranks: int
    command: list[str]
    seconds: float = 0.0
    # The first line of weft-bench's output, and those of the others that can be trusted.
    setup: dict[str, Any] = field(default_factory=dict)
    rows: list[dict[str, Any]] = field(default_factory=list)
    # The kinds of device memory that the job began, if it was given a list of them.
    memory_kinds: list[str] = field(default_factory=list)
    failure: str | None = None
    # The start of all other output, which usually holds the cause of a failure.
    evidence: list[str] = field(default_factory=list)


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Lets the launcher end its ranks, which may be in other process groups, and then insists."""
    process.terminate()
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(SECONDS_TO_CLEAN_UP)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _execute(command: Sequence[str], out: IO[str], err: IO[str], timeout: float) -> str | None:
    try:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=out, stderr=err, start_new_session=True
        )
    except OSError as error:
        return f"cannot run {command[0]}: {error.strerror}"
    # A wait with a time-out looks only every 50 ms, which is too coarse to time a job's start.
    waiter = threading.Thread(target=process.wait, daemon=True)
    try:
        waiter.start()
        waiter.join(timeout)
    finally:
        status = process.returncode
        if status is None:
            _stop(process)
    if status is None:
        return f"timed out after {timeout:g} s"
    if status < 0:
        return f"was ended by signal {-status}"
    return f"exited with status {status}" if status else None


def _read_line(job: Job, line: str) -> None:
    # A peer's warning may end without a newline, or with a NUL, just before a record.
    try:
        record = json.loads(line[max(line.find('{"'), 0) :])
    except ValueError:
        record = None
    match record:
        case {"library": str(), "ranks": int(), "buffers": str()}:
            job.setup = record
        case {"benchmark": str(), "bytes": int(), "time_us": float(), "wrong": _}:
            job.rows.append(record)
        case {"device_memory": str(kind)}:
            job.memory_kinds.append(kind)
        case _ if any(map(str.isalnum, line)) and len(job.evidence) < LINES_OF_EVIDENCE:
            job.evidence.append(line.strip())


def library_of(job: Job) -> str:
    return " ".join(job.setup["library"].partition("\n")[0].split())


def _mistaken_identity(job: Job) -> str | None:
    if not job.setup:
        return job.failure or "printed no results"
    if job.contender == WEFT and not job.setup["library"].startswith("Weft"):
        return f"is not Weft, but {library_of(job)}"
    if job.setup["ranks"] != job.ranks:
        return f"had {job.setup['ranks']} of {job.ranks} ranks: is the launcher another MPI's?"
    return None


def memory_kind_of(row: dict[str, Any]) -> str | None:
    """None for host memory and for cudaMalloc's, which need no mention."""
    kind: str | None = row.get("device_memory")
    return None if kind == MEMORY_KINDS[0] else kind


def _describe(row: dict[str, Any]) -> str:
    kind = memory_kind_of(row)
    return f"{row['benchmark']} at {row['bytes']} bytes" + (f" of {kind} memory" if kind else "")


def _discard_untrusted_rows(job: Job) -> None:
    if mistake := _mistaken_identity(job):
        job.rows = []
        job.failure = mistake
    elif wrong := [row for row in job.rows if row["wrong"]]:
        job.rows = [row for row in job.rows if not row["wrong"]]
        job.failure = f"received wrong data in {_describe(wrong[0])}"
    elif job.failure:
        if job.memory_kinds:
            job.failure += f" on {job.memory_kinds[-1]} memory"
        if job.rows:
            job.failure += f"; its last row was {_describe(job.rows[-1])}"


def run_job(
    contender: Contender,
    buffers: str,
    ranks: int,
    arguments: Sequence[str],
    timeout: float,
    memory_kinds: Sequence[str],
) -> Job:
    if memory_kinds:
        arguments = ["--device-memory", ",".join(memory_kinds), *arguments]
    command = [*contender.launcher, "-n", str(ranks), str(contender.program)]
    job = Job(
        contender.name, buffers, ranks, [*command, "--json", "--buffers", buffers, *arguments]
    )
    # Files, because a rank that outlives its launcher would hold a pipe open.
    with (
        tempfile.TemporaryFile("w+", errors="replace") as out,
        tempfile.TemporaryFile("w+", errors="replace") as err,
    ):
        start = time.monotonic()
        job.failure = _execute(job.command, out, err, timeout)
        job.seconds = time.monotonic() - start
        for stream in (err, out):
            stream.seek(0)
            for line in stream:
                _read_line(job, line)
    if START in arguments and not job.failure:
        job.rows.append({"benchmark": START, "bytes": 0, "time_us": job.seconds * 1e6, "wrong": 0})
    _discard_untrusted_rows(job)
    return job
