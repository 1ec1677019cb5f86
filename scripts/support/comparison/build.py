"""Builds weft-bench against other MPIs, and reuses what is up to date."""

import hashlib
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from support.comparison import CompareError

SOURCE_FOLDER = Path(__file__).resolve().parents[3] / "tools/bench"
FLAGS = ["-std=c++20", "-O3", "-DNDEBUG"]


def run_tool(command: Sequence[str]) -> str:
    """Returns all that the command printed."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise CompareError(f"cannot run {command[0]}: {error.strerror}") from error
    if done.returncode != 0:
        raise CompareError(f"{shlex.join(command)} failed:\n{done.stdout}{done.stderr}".rstrip())
    return done.stdout + done.stderr


class Builder:
    """Compiles the files that do not include mpi.h, which are the slow ones, once for all peers."""

    def __init__(self, work_dir: Path, dependency_prefixes: Sequence[Path]) -> None:
        self.work_dir = work_dir
        self.nvcc = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
        self.flags = FLAGS + [f"-I{prefix / 'include'}" for prefix in dependency_prefixes]
        unused = "no_device_memory.cpp" if self.nvcc else "*.cu"
        files = sorted(SOURCE_FOLDER.glob("*.[ch]*"))
        self.files = [file for file in files if not file.match(unused)]
        sources = [file for file in self.files if file.suffix != ".hpp"]
        self.mpi_sources = [file for file in sources if "#include <mpi.h>" in file.read_text()]
        self.common_sources = [file for file in sources if file not in self.mpi_sources]

    def program(self, peer: str) -> Path:
        return self.work_dir / peer / "weft-bench"

    def build(self, compilers: Mapping[str, Sequence[str]]) -> dict[str, str]:
        """Builds each peer's program. Returns the cause for each peer that has none."""
        stale = {peer: cc for peer, cc in compilers.items() if not self._is_current(peer, cc)}
        failures = {}
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            own = {
                peer: [
                    pool.submit(self._compile, [*cc, *self.flags], file, self.work_dir / peer)
                    for file in self.mpi_sources
                ]
                for peer, cc in stale.items()
            }
            common: list[Future[Path]] = []
            for peer, cc in stale.items():
                try:
                    own[peer][0].result()  # A compiler that fails should not cost the slow files.
                    common = common or [
                        pool.submit(self._compile_common, file) for file in self.common_sources
                    ]
                    self._link(peer, cc, own[peer] + common)
                except CompareError as error:
                    failures[peer] = str(error)
        return failures

    def _stamp(self, peer: str) -> Path:
        return self.program(peer).with_suffix(".stamp")

    def _fingerprint(self, compiler: Sequence[str]) -> str:
        """By content and not by time, so that a work folder can move to another machine."""
        digest = hashlib.sha256(shlex.join([*compiler, *FLAGS]).encode())
        for file in self.files:
            digest.update(file.read_bytes())
        return digest.hexdigest()

    def _is_current(self, peer: str, compiler: Sequence[str]) -> bool:
        """A program with no stamp was put there by the user, and is taken as it is."""
        stamp = self._stamp(peer)
        matches = not stamp.exists() or stamp.read_text() == self._fingerprint(compiler)
        return matches and self.program(peer).exists()

    def _compile(self, command: Sequence[str], source: Path, folder: Path) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        output = folder / f"{source.stem}.o"
        run_tool([*command, "-c", str(source), "-o", str(output)])
        return output

    def _compile_common(self, source: Path) -> Path:
        if self.nvcc and source.suffix == ".cu":
            compiler = [self.nvcc, "-arch=all-major", "--threads=0", "-Xcompiler=-fPIC"]
        else:
            compiler = shlex.split(os.environ.get("CXX") or "c++")
        return self._compile([*compiler, *self.flags], source, self.work_dir)

    def _libraries(self) -> list[str]:
        # With the C++ library named, a peer's C wrapper can link as well as its C++ one.
        libraries = ["-lstdc++", "-lm"]
        if self.nvcc:
            plan = run_tool([self.nvcc, "--dryrun", "any.o"])
            folders = dict.fromkeys(re.findall(r'"(-L[^"]+)"', plan))
            libraries += [*folders, "-lcudart_static", "-ldl", "-lrt", "-lpthread"]
        return libraries

    def _link(self, peer: str, compiler: Sequence[str], objects: Sequence[Future[Path]]) -> None:
        paths = [str(compiled.result()) for compiled in objects]
        run_tool([*compiler, *paths, "-o", str(self.program(peer)), *self._libraries()])
        self._stamp(peer).write_text(self._fingerprint(compiler))
