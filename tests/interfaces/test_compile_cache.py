import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest

import lipwise

INNER = """
from lipwise.numeric import compiled
STEP = {step}

@compiled
def scale(x):
    return {factor} * x
"""
OUTER = """
from inner import STEP, scale
from lipwise.numeric import compiled

@compiled
def outer(x):
    return scale(x) + STEP
"""
MAIN = "import logging, outer; logging.basicConfig(level='INFO'); print(outer.outer(1))"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "inner.py").write_text(INNER.format(step=100, factor=2))
    (tmp_path / "outer.py").write_text(OUTER)
    return tmp_path


def run(folder, first="", **changes):
    unset = ("NUMBA_CACHE_DIR", "HOME", "XDG_CACHE_HOME")
    env = {name: value for name, value in os.environ.items() if name not in unset} | changes
    done = subprocess.run(
        [sys.executable, "-B", "-c", first + MAIN],
        cwd=folder,
        env=env,
        capture_output=True,
        text=True,
        check=True,
    )
    return int(done.stdout), done.stderr.splitlines()


def test_compiles_once_and_again_when_another_file_changes_or_the_cache_is_damaged(folder):
    result, [message] = run(folder)
    assert result == 102 and "happens once" in message
    assert run(folder) == (102, [])
    (folder / "inner.py").write_text(INNER.format(step=100, factor=3))
    assert run(folder)[0] == 103
    files = list(folder.rglob("*.nbi"))
    assert len(files) == 2, "older versions are deleted"
    for file in files:
        file.write_bytes(b"")
    assert run(folder) == (103, [message])


def test_the_folder_follows_constants_from_a_file_without_kernels_and_nothing_else_in_it(folder):
    def folders(limits):
        (folder / "limits.py").write_text(limits)
        subprocess.run([sys.executable, "-B", "-c", "import outer"], cwd=folder, env=env, check=True)
        return list((folder / "cache").glob("outer.*/*"))

    env = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    (folder / "outer.py").write_text(
        OUTER.replace("import STEP, scale", "import scale\nfrom limits import STEP")
    )
    [first] = folders("STEP = 1")
    assert folders("STEP = 1\ndef unrelated(): pass") == [first]
    [second] = folders("STEP = 2")
    assert second != first


def test_no_kernel_reads_a_constant_that_is_defined_below_it():
    """It would be missing from the name of the kernel's cache folder."""
    kernels = 0
    for file in Path(lipwise.__file__).parent.rglob("*.py"):
        read = set()
        for statement in ast.parse(file.read_text(encoding="utf-8")).body:
            names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
            if "compiled" in map(ast.unparse, getattr(statement, "decorator_list", ())):
                read |= {name.id for name in names}
                kernels += 1
            elif isinstance(statement, ast.Assign | ast.AnnAssign):
                assert not read & {name.id for name in names if isinstance(name.ctx, ast.Store)}, file
    assert kernels


def test_runs_with_no_writable_folder_and_leaves_nothing_behind(folder):
    # Permissions do not stop root, but a file in the folder's place does.
    (folder / "__pycache__").touch()
    (folder / "tmp").mkdir()
    before = set(folder.rglob("*"))
    result, [message] = run(folder, "import pwd; pwd.getpwuid = {}.__getitem__; ", TMPDIR=str(folder / "tmp"))
    assert result == 102 and "NUMBA_CACHE_DIR" in message
    assert set(folder.rglob("*")) == before
