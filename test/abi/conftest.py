"""Where the tests find MPICH, whose header and library are the reference for the ABI."""

import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def mpich() -> Path:
    default = Path(__file__).parents[2] / "build" / "mpich"
    prefix = Path(os.environ.get("MPICH_PREFIX", default))
    if not (prefix / "include" / "mpi_abi.h").exists():
        pytest.skip(f"no MPICH in {prefix}: run scripts/fetch mpich, or set MPICH_PREFIX")
    return prefix
