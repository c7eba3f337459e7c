"""Every example in the README, the manual and examples/ runs, and prints what it shows."""

import doctest
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from duckpot.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.name)


def blocks(path, language):
    return re.findall(rf"^```{language}\n(.*?)^```", path.read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture(autouse=True)
def in_a_copy_of_the_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")


# The Spark page runs with the Spark tests, and the SQL blocks with the macros' tests.
@each([page for page in PAGES if blocks(page, "python") and page.name != "spark.md"])
def test_python_blocks(path):
    found = blocks(path, "python")
    assert all(block.startswith(">>> ") for block in found)
    test = doctest.DocTestParser().get_doctest("\n".join(found), {}, path.name, str(path), 0)
    assert doctest.DocTestRunner(optionflags=FLAGS).run(test).failed == 0


@each([page for page in PAGES if blocks(page, "console")])
def test_console_blocks(path, capsys):
    for block in blocks(path, "console"):
        for command, shown in re.findall(r"^\$ duckpot (.*)\n((?:[^$].*\n)*)", block, re.MULTILINE):
            main(shlex.split(command))
            printed = "".join(capsys.readouterr())
            assert doctest.OutputChecker().check_output(shown, printed, FLAGS), (command, printed)


@each(sorted((ROOT / "examples").glob("*.py")))
def test_example_scripts(path):
    done = subprocess.run([sys.executable, path], capture_output=True, text=True, env=os.environ)
    assert (done.returncode, done.stderr) == (0, "") and done.stdout


@each(PAGES)
def test_links(path):
    targets = re.findall(
        r"\]\(([^)#:]+)[)#]", re.sub(r"```.*?```", "", path.read_text(), flags=re.S)
    )
    assert [target for target in targets if not (path.parent / target).exists()] == []


def test_every_public_name_is_in_the_reference():
    written = runpy.run_path(str(ROOT / "docs" / "api.py"))["reference"]()
    assert written == (ROOT / "docs" / "api.md").read_text(), "run python docs/api.py"
