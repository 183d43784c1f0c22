"""Makes the model and the profiles that lips.py measures, through the installed command, and times it."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from lipwise.config import Config
from lipwise.core.engine import Engine
from lipwise.evaluation.references import read_references

PROFILE = "s1"


class Cost(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    megabytes: float
    """The peak of the resident memory of the command and its workers, summed."""


def _resident(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        return sum(member.memory_info().rss for member in (process, *process.children(recursive=True)))
    return 0


def run_lipwise(home: Path, *arguments: object) -> Cost:
    command = [str(Path(sys.executable).with_name("lipwise")), *map(str, arguments)]
    print(f"lipwise {arguments[0]} ...", file=sys.stderr)
    before, began, peak = sum(os.times()[2:4]), time.monotonic(), 0
    process = psutil.Popen(command, env=os.environ | {"LIPWISE_HOME": str(home)}, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, _resident(process))
        time.sleep(0.1)
    if process.returncode:
        sys.exit(f"lipwise {arguments[0]} failed with status {process.returncode}")
    return Cost(time.monotonic() - began, sum(os.times()[2:4]) - before, peak / 1e6)


class Setup:
    """Each step has a folder in `work`, and is skipped if that is there."""

    def __init__(self, shared: Path, work: Path, every: int) -> None:
        self.grid, self.grammar = (
            (shared / "corpora/grid").absolute(),
            (shared / "grammars/grid.jsgf").absolute(),
        )
        self._work, self._every = work.absolute(), every
        self._work.mkdir(parents=True, exist_ok=True)

    def folder(self, system: str) -> Path:
        """`trained` is a model. `enrolled` and `learned` are each a LIPWISE_HOME."""
        partly = f"-every-{self._every}" if system == "learned" and self._every > 1 else ""
        folder = self._work / ("model" if system == "trained" else system + partly)
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=self._work) as scratch:
                cost = self._make(system, Path(scratch) / "made")
                (Path(scratch) / "made").rename(folder)
            folder.with_suffix(".json").write_text(json.dumps(cost))
        return folder

    def cost(self, system: str) -> Cost | None:
        """As measured when the folder was made, unless it was made elsewhere."""
        record = self.folder(system).with_suffix(".json")
        return Cost(*json.loads(record.read_text())) if record.exists() else None

    def _make(self, system: str, folder: Path) -> Cost:
        if system == "trained":
            return run_lipwise(folder, "train", self.grid / "s1-train.tsv", "--out", folder)
        if system == "enrolled":
            return run_lipwise(folder, "enroll", PROFILE, self.grid / "s1-enroll.tsv")
        shutil.copytree(self.folder("enrolled"), folder)
        known = {reference.path for reference in read_references(self.grid / "s1-enroll.tsv")}
        others = [r.path for r in read_references(self.grid / "s1-train.tsv") if r.path not in known]
        options = ["--learn", "--profile", PROFILE, "--grammar", self.grammar]
        return run_lipwise(folder, "transcribe", *options, *others[:: self._every])

    def engine(self, system: str) -> Engine:
        """`bundled` has no profile."""
        personal = system in ("enrolled", "learned")
        os.environ["LIPWISE_HOME"] = str(self.folder(system) if personal else self._work / "no-one")
        model = str(self.folder(system)) if system == "trained" else None
        profile = PROFILE if personal else None
        engine = Engine.load(Config(model=model, grammar=str(self.grammar), profile=profile))
        if engine.lips is None and system != "bundled":
            sys.exit(f"{self.folder(system)} holds no lip model: delete it to have it made again")
        return engine

    def replay(self, files: list[Path]) -> Cost:
        with tempfile.TemporaryDirectory() as home:
            model = ["--model", self.folder("trained"), "--grammar", self.grammar]
            sockets = ["--publish", f"ipc://{home}/events", "--control", f"ipc://{home}/control"]
            return run_lipwise(Path(home), "run", *model, *sockets, "--replay", *files)
