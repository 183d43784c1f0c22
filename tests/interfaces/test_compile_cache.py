import os
import subprocess
import sys

import pytest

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


def run(folder, **changes):
    env = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | changes
    done = subprocess.run(
        [sys.executable, "-B", "-c", MAIN], cwd=folder, env=env, capture_output=True, text=True, check=True
    )
    return int(done.stdout), done.stderr.splitlines()


def test_compiles_once_and_again_when_another_file_changes_or_the_cache_is_damaged(folder):
    result, [message] = run(folder)
    assert result == 102 and "happens once" in message
    assert run(folder) == (102, [])
    (folder / "inner.py").write_text(INNER.format(step=100, factor=3))
    assert run(folder)[0] == 103
    for file in folder.glob("__pycache__/*.nbi"):
        file.write_bytes(b"")
    assert run(folder) == (103, [message])


def test_runs_with_no_writable_folder_and_leaves_nothing_behind(folder):
    # Permissions do not stop root, but a file in the folder's place does.
    (folder / "__pycache__").touch()
    (folder / "tmp").mkdir()
    before = set(folder.rglob("*"))
    result, [message] = run(folder, HOME="~", XDG_CACHE_HOME="~/.cache", TMPDIR=str(folder / "tmp"))
    assert result == 102 and "NUMBA_CACHE_DIR" in message
    assert set(folder.rglob("*")) == before
