"""The generator's treatment of its inputs and outputs."""

import contextlib
import os
import random

import pytest

import generate
import table

ROW = (
    "Recv(buf count datatype: out data, source, ranks: int[count], status: out status)"
    " always_available"
)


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


def test_only_the_files_that_differ_are_written_again(tmp_path):
    generate.write_entries(tmp_path)
    stale = tmp_path / "collectives_entries.cpp"
    stale.write_text("")
    for path in tmp_path.iterdir():
        os.utime(path, (0, 0))
    generate.write_entries(tmp_path)
    assert [path for path in tmp_path.iterdir() if path.stat().st_mtime != 0] == [stale]
    assert "PMPI_Ibarrier" in stale.read_text()
