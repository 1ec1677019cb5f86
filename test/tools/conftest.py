import os
from pathlib import Path

import pytest

from commands import run


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """An installation of the build under test, moved to a path that needs quoting."""
    staging = tmp_path_factory.mktemp("install")
    build = os.environ["BUILD_FOLDER"]
    run("meson", "install", "-C", build, "--no-rebuild", "--destdir", staging / "root")
    installed = staging / "root" / Path(os.environ["INSTALL_PREFIX"]).relative_to("/")
    return installed.rename(staging / "moved weft")
