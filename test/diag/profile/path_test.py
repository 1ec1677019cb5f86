"""Collectives take the same path under --report, --trace and WEFT_CHECK as without them."""

import re
import shutil
import subprocess

import pytest

from launching import lines_of
from profiling import WORKLOAD, faulty, job, reports_in


def collective_functions_at_copy(step, cwd, **variables):
    """The functions of coll that are on rank 1's stack when it first copies the data."""
    if not shutil.which("addr2line"):
        pytest.skip("needs addr2line")
    program = [WORKLOAD, "barriers=1", f"{step}=1237"]
    ranks = ["-n", 1, *program, ":", "-n", 1, *faulty(STACK_OF_COPY=1237), *program]
    lines = lines_of(job(*ranks, cwd=cwd, **variables))
    assert "intact" in lines
    frames = re.findall(r"^(\S*libmpi\S*)\(\+(0x\w+)\)", "\n".join(lines), re.MULTILINE)
    command = ["addr2line", "-Cfe", frames[0][0], *(offset for _, offset in frames)]
    names = subprocess.check_output(command, text=True).splitlines()[::2]
    return [name for name in names if name.startswith("weft::coll::")]


@pytest.mark.parametrize("setting", ["WEFT_REPORT", "WEFT_TRACE", "WEFT_CHECK"])
@pytest.mark.parametrize("step", ["bcast", "allgather"])
def test_an_observed_collective_runs_the_same_functions(step, setting, tmp_path):
    unobserved = collective_functions_at_copy(step, tmp_path)
    assert unobserved
    assert collective_functions_at_copy(step, tmp_path, **{setting: "1"}) == unobserved


@pytest.mark.parametrize(
    ("steps", "path", "figures"),
    [
        (["bcast=400"], "board collectives", ["3", "800 B"]),
        (["device", "bcast=400"], "board collectives", ["3", "800 B"]),
        (["device", "bcast=1048576"], "mapped collectives", ["3", "2.0 MiB"]),
    ],
    ids=["board", "staged to the board", "mapped"],
)
@pytest.mark.parametrize("check", ["0", "1"])
def test_checking_selects_the_same_family(check, steps, path, figures):
    (report,) = reports_in(job("--report", "-n", 3, WORKLOAD, *steps, WEFT_CHECK=check))
    assert report["path"][path][:2] == figures
