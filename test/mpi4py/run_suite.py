"""One rank of mpi4py's test suite. scripts/test-mpi4py starts it.

usage: run_suite.py LIBRARY RANKS TEST_FOLDER [ARGUMENT OF mpi4py's main.py...]
"""

import importlib
import sys
from pathlib import Path
from unittest import mock

from mpi4py import MPI


def check_that_this_is_weft(library, ranks):
    mapped = {
        line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()
    }
    loaded = {path for path in mapped if Path(path).name.startswith("libmpi")}
    if loaded != {str(library.resolve())} or not MPI.Get_library_version().startswith("Weft"):
        sys.exit(f"mpi4py has loaded {sorted(loaded)}, and not Weft's {library}")
    if MPI.COMM_WORLD.size != ranks:
        sys.exit(f"the job has {MPI.COMM_WORLD.size} ranks, not {ranks}")


class NoFile(MPI.File):
    @classmethod
    def Open(cls, *arguments):
        raise NotImplementedError


def import_test_subclass():
    """While it is imported it opens a file, and expects of an MPI without files another error."""
    with mock.patch.object(MPI, "File", NoFile):
        importlib.import_module("test_subclass")


def main():
    library, ranks, test_folder, *arguments = sys.argv[1:]
    check_that_this_is_weft(Path(library), int(ranks))
    sys.path.insert(0, test_folder)
    import_test_subclass()
    importlib.import_module("main").main(module=None, argv=["main.py", *arguments])


if __name__ == "__main__":
    main()
