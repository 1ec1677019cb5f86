"""The generator's treatment of its inputs and outputs."""

import contextlib
import os
import random

import pytest

import generate
import table

ROW = "Recv(buf count datatype: out data, source, ranks: int[count], status: out status) anytime"


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        ("Send(dest: nowhere)", "kinds.py lacks"),
        ("Send(buf count: data)", "needs 3 names"),
        ("Send(comm) quickly", "unknown attribute quickly"),
        ("Send(comm", "cannot read the row"),
    ],
)
def test_a_bad_row_is_refused_with_its_fault(row, complaint):
    with pytest.raises(table.TableError, match=complaint):
        table.parse_row(row)


def test_a_damaged_row_is_read_or_refused_but_never_crashes_the_parser():
    chance = random.Random(1)
    for _ in range(5000):
        characters = list(ROW)
        for _ in range(chance.randint(1, 3)):
            characters[chance.randrange(len(characters))] = chance.choice([*" :,()[]*=>-aZ", ""])
        with contextlib.suppress(table.TableError):
            assert table.parse_row("".join(characters)).c_parameters()


def test_listing_a_function_rewrites_only_its_chapters_entry_points(tmp_path):
    listed = tmp_path / "unsupported"
    listed.write_text("")
    generate.write_entries(tmp_path, listed)
    for path in tmp_path.glob("*_entries.*"):
        os.utime(path, (0, 0))
    listed.write_text("MPI_Barrier\n")
    generate.write_entries(tmp_path, listed)
    rewritten = [path for path in tmp_path.glob("*_entries.*") if path.stat().st_mtime != 0]
    assert [path.name for path in rewritten] == ["collectives_entries.cpp"]
    assert 'refuse_call("MPI_Ibarrier"' in rewritten[0].read_text()


def test_a_misspelt_name_in_the_list_is_refused(tmp_path):
    listed = tmp_path / "unsupported"
    listed.write_text("MPI_Barier\n")
    with pytest.raises(table.TableError, match="MPI_Barier"):
        generate.write_entries(tmp_path, listed)
