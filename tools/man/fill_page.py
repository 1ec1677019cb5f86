"""Prints a man page, with the version for @version@ and the program's --help for @help@.

usage: fill_page.py TEMPLATE VERSION PROGRAM
"""

import os
import subprocess
import sys
from pathlib import Path


def as_roff(text: str) -> str:
    escaped = text.strip().replace("\\", r"\e").replace("-", r"\-")
    # Without \& a line that starts with a dot or a quote would be a request.
    return "\n".join([".nf", *(rf"\&{line}" for line in escaped.splitlines()), ".fi"])


def main() -> None:
    template, version, program = sys.argv[1:]
    # A build may run inside a job, which the program must not try to join.
    of_a_job = ("PMI", "SLURM", "WEFT_")
    environment = {key: value for key, value in os.environ.items() if not key.startswith(of_a_job)}
    usage = subprocess.check_output([program, "--help"], env=environment, text=True, timeout=120)
    page = Path(template).read_text().replace("@version@", version)
    sys.stdout.write(page.replace("@help@", as_roff(usage)))


if __name__ == "__main__":
    main()
