import os

import pytest

from cluster import cluster_of


@pytest.fixture(scope="session")
def dpm_steps():
    """The program that dpm_steps.cpp describes."""
    return os.path.abspath(os.environ["DPM_STEPS"])


@pytest.fixture(scope="module")
def hosts():
    with cluster_of(3) as cluster:
        # A rank cannot see that the other hosts share its CPUs.
        cluster.variables["WEFT_YIELD"] = "always"
        yield cluster
