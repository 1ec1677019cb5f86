"""Runs the program of workload.cpp, and reads what profiling makes of it."""

import json
import os
import re

import pytest

from launching import MPIRUN, clean_environment, run

WORKLOAD = os.path.abspath(os.environ["WORKLOAD"])
INTRUDER = os.path.abspath(os.environ["INTRUDER"])
UCX = {"WEFT_BTL": "ucx", "UCX_TLS": "tcp", "UCX_NET_DEVICES": "lo", "UCX_MODULES": "^cuda"}
SECONDS = {"s": 1, "ms": 1e-3, "us": 1e-6}


def job(*arguments, fake_gpu=False, cwd=None, **variables):
    """`arguments` are mpirun's. Device memory is real where there is a GPU, unless `fake_gpu`."""
    if variables.get("WEFT_BTL") == "ucx" and not os.environ["HAS_UCX"]:
        pytest.skip("this build has no UCX")
    wrapper = []
    if "device" in arguments:
        if not os.environ["WITH_GPU"]:
            pytest.skip("this build has no CUDA")
        wrapper = [os.environ["WITH_GPU"], *(["--fake"] if fake_gpu else [])]
    return run(*wrapper, MPIRUN, *arguments, env=clean_environment(**variables), cwd=cwd)


def faulty(**faults):
    """The start of a command that runs on the machine of faulty_machine.c."""
    return ["env", f"LD_PRELOAD={INTRUDER}", *(f"{name}={value}" for name, value in faults.items())]


def seconds(text):
    number, unit = text.split()
    return float(number) * SECONDS[unit]


def reports_in(result):
    """For each report, its tables by their first heading, and their rows by their first cell."""
    assert result.returncode == 0, result.stderr
    reports = []
    for text in result.stderr.split("weft: report: ")[1:]:
        tables = {}
        for block in text.split("\n\n")[1:]:
            lines = [line.strip() for line in block.splitlines() if line.startswith("  ")]
            heading, *rows = (re.split(" {2,}", line) for line in lines)
            tables[heading[0]] = {row[0]: row[1:] for row in rows}
        reports.append(tables)
    return reports


def events_in(result, path):
    assert result.returncode == 0, result.stderr
    return json.loads(path.read_bytes().decode("utf-8"))["traceEvents"]


def calls_of(events, rank, name):
    return [each for each in events if each["pid"] == rank + 1 and each["name"] == name]


def assert_barriers_overlap(events, ranks):
    """No rank leaves a barrier before all have entered it, to within the error of the clocks."""
    error_microseconds = 500_000
    each_ranks = [calls_of(events, rank, "MPI_Barrier") for rank in range(ranks)]
    assert each_ranks[0]
    for barrier in zip(*each_ranks, strict=True):
        first_exit = min(call["ts"] + call["dur"] for call in barrier)
        assert max(call["ts"] for call in barrier) <= first_exit + error_microseconds
