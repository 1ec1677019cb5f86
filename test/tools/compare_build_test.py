"""A whole comparison, with Weft's own wrapper and launcher as the peer's."""

import os
import shlex

from commands import SCRIPTS, run


def test_a_peer_is_built_once_and_compared(prefix, tmp_path):
    compiler = shlex.quote(str(prefix / "bin/mpicc"))
    launcher = shlex.quote(str(prefix / "bin/mpirun"))
    command = [SCRIPTS / "compare", "--weft", prefix, "--peer", "twin", compiler, launcher]
    command += ["--work-dir", tmp_path, "--rounds", 1, "--time", 0, "-e", 16]
    assert "allreduce, host buffers, 2 ranks" in run(*command, timeout=600).stdout
    built = os.stat(tmp_path / "twin/weft-bench").st_mtime_ns
    assert "Failures" not in run(*command).stdout
    assert os.stat(tmp_path / "twin/weft-bench").st_mtime_ns == built
