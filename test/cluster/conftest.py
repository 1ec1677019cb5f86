import os

import pytest

from cluster import cluster_of


@pytest.fixture(scope="session")
def traffic():
    """The program that traffic.cpp describes."""
    return os.path.abspath(os.environ["TRAFFIC"])


@pytest.fixture
def cluster():
    with cluster_of(3) as hosts:
        # A rank cannot see that the other hosts share its CPUs.
        hosts.variables["WEFT_YIELD"] = "always"
        yield hosts
