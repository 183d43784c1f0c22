"""Makes the model and the profiles that the benchmark measures, through the command, and times it."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import psutil

from lipwise.config import Config
from lipwise.core.engine import Engine
from lipwise.evaluation.references import Reference, read_references
from lipwise.models.visual.network import LipNetwork

PROFILE = "s1"
LEFT_OUT = ("s3", "s26", "s31")
"""The talkers that the `left-out` lip network never sees. They have over a third of its recipe's clips."""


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
        self.work, self._every = work.absolute(), every
        self.work.mkdir(parents=True, exist_ok=True)

    def folder(self, system: str) -> Path:
        """`trained` is a model. `left-out` is a lip network, and the others are each a LIPWISE_HOME."""
        partly = f"-every-{self._every}" if system == "learned" and self._every > 1 else ""
        folder = self.work / ("model" if system == "trained" else system + partly)
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=self.work) as scratch:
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
        if system == "enrolled-10":
            rows = [f"{r.path}\t{' '.join(r.row.words)}" for r in self.files("s1-enroll")[:10]]
            (manifest := folder.with_suffix(".tsv")).write_text("\n".join(["path\ttext", *rows]))
            return run_lipwise(folder, "enroll", PROFILE, manifest)
        if system == "left-out":
            options = ["--corpora", self.grid.parent, "--out", folder, "--leave-out", *LEFT_OUT]
            subprocess.run([sys.executable, "-m", "recipes.lips", *options], check=True)
            return Cost(0, 0, 0)
        shutil.copytree(self.folder("enrolled"), folder)
        known = {reference.path for reference in read_references(self.grid / "s1-enroll.tsv")}
        others = [r.path for r in read_references(self.grid / "s1-train.tsv") if r.path not in known]
        options = ["--learn", "--profile", PROFILE, "--grammar", self.grammar]
        return run_lipwise(folder, "transcribe", *options, *others[:: self._every])

    def files(self, name: str) -> list[Reference]:
        if name == "crema":
            return read_references(self.grid.parent / "crema/dev.tsv")
        if name == "left-out":
            distinct = {(r.row.speaker, r.row.words): r for r in self.files("others") + self.files("more")}
            return [reference for reference in distinct.values() if reference.row.speaker in LEFT_OUT]
        return read_references(self.grid / f"{name}.tsv")

    def engine(self, system: str) -> Engine:
        """`bundled` and `left-out` have no profile."""
        personal = system in ("enrolled", "enrolled-10", "learned")
        os.environ["LIPWISE_HOME"] = str(self.folder(system) if personal else self.work / "no-one")
        model = str(self.folder(system)) if system == "trained" else None
        profile = PROFILE if personal else None
        engine = Engine.load(Config(model=model, grammar=str(self.grammar), profile=profile))
        if system == "left-out":
            return replace(engine, lip_network=LipNetwork.load(self.folder(system)))
        if engine.lips is None and system != "bundled":
            sys.exit(f"{self.folder(system)} holds no lip model: delete it to have it made again")
        return engine

    def replay(self, files: list[Path]) -> Cost:
        with tempfile.TemporaryDirectory() as home:
            model = ["--model", self.folder("trained"), "--grammar", self.grammar]
            sockets = ["--publish", f"ipc://{home}/events", "--control", f"ipc://{home}/control"]
            return run_lipwise(Path(home), "run", *model, *sockets, "--replay", *files)
