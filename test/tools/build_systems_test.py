"""Builds test/outside as its author would, against an installation that has been moved."""

import os
import shutil

import pytest

from commands import HAS_FORTRAN, ROOT, run, write

PROGRAMS = ["in_c", "in_cpp"] + (["with_mpif_h", "with_mpi", "with_mpi_f08"] if HAS_FORTRAN else [])


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {' and '.join(missing)}")


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(ROOT / "test/outside", tmp_path / "project")


@pytest.fixture
def path_with_another_mpi(tmp_path):
    for name in ("mpicc", "mpicxx", "mpic++", "mpifort", "mpif90", "mpiexec"):
        write(tmp_path / "other/bin" / name, "#!/bin/sh\nexit 1\n", executable=True)
    return f"{tmp_path}/other/bin:{os.environ['PATH']}"


def assert_programs_use_weft(prefix, folder):
    for name in PROGRAMS:
        done = run("env", "-i", prefix / "bin/mpiexec", "-n", 2, folder / name)
        assert done.stdout == "Weft 2\n" * 2, name


@needs("cmake")
def test_cmake(prefix, project, path_with_another_mpi):
    options = [f"-DMPI_HOME={prefix}", f"-DWITH_FORTRAN={HAS_FORTRAN}"]
    build = project / "build"
    run("cmake", "-GNinja", "-S", project, "-B", build, *options, PATH=path_with_another_mpi)
    run("cmake", "--build", build)
    assert_programs_use_weft(prefix, build)


def test_meson(prefix, project, path_with_another_mpi):
    option = f"-Dwith_fortran={str(HAS_FORTRAN).lower()}"
    build = project / "build"
    run("meson", "setup", build, project, option, PATH=f"{prefix}/bin:{path_with_another_mpi}")
    run("ninja", "-C", build)
    assert_programs_use_weft(prefix, build)


@needs("make")
def test_pkg_config(prefix, project):
    folder = prefix / "lib/pkgconfig"
    run("make", "-C", project, "-f", "pkg-config.mk", *PROGRAMS, PKG_CONFIG_PATH=folder)
    assert_programs_use_weft(prefix, project)


@needs("autoconf", "make")
def test_configure(prefix, project, path_with_another_mpi):
    wrappers = {"CC": "mpicc", "CXX": "mpic++", "FC": "mpif90" if HAS_FORTRAN else ""}
    steps = f"autoconf && ./configure && make {' '.join(PROGRAMS)}"
    path = f"{prefix}/bin:{path_with_another_mpi}"
    run("env", "-C", project, "sh", "-c", steps, PATH=path, **wrappers)
    assert_programs_use_weft(prefix, project)
