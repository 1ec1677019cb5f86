import json
import runpy
import shutil

import pytest

from commands import SCRIPTS, run, write

CLANG_TIDY = next(filter(shutil.which, (f"clang-tidy-{major}" for major in range(16, 31))), None)
CLEAN = "namespace {\nint* const same_name = nullptr;\n}\n"

pytestmark = pytest.mark.skipif(not CLANG_TIDY, reason="needs clang-tidy 16 or later")


def tidy(folder, texts, status):
    files = [write(folder / f"base/{number}.cpp", text) for number, text in enumerate(texts)]
    commands = [{"file": str(file), "command": "c++ -std=c++20 -Werror"} for file in files]
    write(folder / "compile_commands.json", json.dumps(commands))
    write(folder / "meson-info/intro-targets.json", "[]")
    return run(SCRIPTS / "ci/tidy", CLANG_TIDY, folder, *files, status=status).stdout


def test_files_whose_private_names_clash_are_clean(tmp_path):
    # Only the compiler sees this clash.
    hidden = "namespace { int* const same_name = nullptr; }\n"
    assert tidy(tmp_path, [CLEAN, "int other();\n", hidden, hidden, CLEAN], status=0) == ""


def test_files_that_declare_the_same_name_are_kept_apart_from_the_start(tmp_path):
    main = "int main() {\n}\n"
    texts = [CLEAN + main, CLEAN, "using std::vector;\n" + main, "using std::vector;\n"]
    files = [write(tmp_path / f"{number}.cpp", text) for number, text in enumerate(texts)]
    batches = runpy.run_path(str(SCRIPTS / "ci/tidy"))["batches_of"](files)
    assert [[file.stem for file in batch] for batch in batches] == [["0", "2", "3"], ["1"]]


def test_a_finding_and_a_compile_error_are_each_reported_in_their_file(tmp_path):
    output = tidy(tmp_path, [CLEAN, "int* pointer = 0;\n", CLEAN, "nonsense;\n"], status=1)
    assert "base/1.cpp:1:16: error: use nullptr" in output
    assert "base/3.cpp:1:1: error" in output
    assert "redefinition" not in output
