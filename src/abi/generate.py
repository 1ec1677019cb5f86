"""Generates mpi.h or the entry points into a folder, touching only the files that change."""

import argparse
import sys
from pathlib import Path

import entries
import header
import measuring
from table import TableError, prefixed, read_chapters


def write_if_changed(path: Path, text: str) -> None:
    if not path.exists() or path.read_text() != text:
        path.write_text(text)


def write_entries(folder: Path, unsupported_list: Path) -> None:
    chapters = read_chapters()
    lines = unsupported_list.read_text().splitlines()
    unsupported = {line for line in lines if line and not line.startswith("#")}
    rows = {prefixed(function.row) for chapter in chapters for function in chapter.functions}
    if unknown := unsupported - rows:
        raise TableError(f"{unsupported_list} names {min(unknown)}, which has no row in the table")
    for chapter in chapters:
        write_if_changed(folder / f"{chapter.name}_entries.hpp", entries.declarations(chapter))
        write_if_changed(
            folder / f"{chapter.name}_entries.cpp", entries.definitions(chapter, unsupported)
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--entries",
        type=Path,
        metavar="UNSUPPORTED",
        help="write the entry points, refusing the functions that this file lists",
    )
    parser.add_argument(
        "--call-names", action="store_true", help="write the names of the calls that are measured"
    )
    arguments = parser.parse_args()
    try:
        if arguments.entries:
            write_entries(arguments.folder, arguments.entries)
        elif arguments.call_names:
            write_if_changed(arguments.folder / "call_names.cpp", measuring.call_names())
        else:
            write_if_changed(arguments.folder / "mpi.h", header.mpi_h())
    except TableError as error:
        sys.exit(f"generate.py: {error}")


if __name__ == "__main__":
    main()
