"""What an installation holds."""

import os
import re
import shutil

import pytest

from commands import HAS_FORTRAN, run

VERSION = os.environ["PROJECT_VERSION"]


def commands_of(prefix):
    return sorted(path.name for path in (prefix / "bin").iterdir() if path.exists())


def test_it_has_what_users_expect(prefix):
    expected = {"mpirun", "mpiexec", "mpicc", "mpicxx", "mpic++", "weft-bench", "weft-info"}
    if HAS_FORTRAN:
        expected |= {"mpifort", "mpif90", "mpif77"}
    assert expected <= set(commands_of(prefix))
    for name in ["include/mpi.h", "include/mpi-ext.h", f"share/modulefiles/weft/{VERSION}"]:
        assert (prefix / name).exists()
    for name in ["libmpi_abi.so", "libmpi.so"]:
        assert (prefix / "lib" / name).samefile(prefix / "lib/libmpi_abi.so.1")


def test_every_command_gives_the_version(prefix):
    for name in commands_of(prefix):
        last_line = run(prefix / "bin" / name, "--version").stdout.splitlines()[-1]
        assert re.search(rf"Weft\)? {re.escape(VERSION)}\b", last_line), name


@pytest.mark.skipif(not shutil.which("groff"), reason="needs groff")
def test_every_command_has_a_man_page_that_names_it(prefix):
    for name in commands_of(prefix):
        done = run(
            "groff", "-man", "-ww", "-Tascii", "-P-cbou", prefix / f"share/man/man1/{name}.1"
        )
        assert done.stderr == ""
        assert name in done.stdout.split("NAME")[1].split(" - ")[0].replace(",", " ").split()
        assert f"Weft {VERSION}" in done.stdout
        assert "--version" in done.stdout
        assert (prefix / re.search(r"share/doc/weft/\w+\.md", done.stdout)[0]).exists()
