"""What a program costs: CPU time over all its threads and children, wall time and peak memory."""

import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

# Linux starts a child's peak memory at its parent's, so the parent is a bare Python of about 8 MB.
_LAUNCHER = """
import os, sys, time
began = time.monotonic()
_, status, used = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as report:
    print(used.ru_utime + used.ru_stime, time.monotonic() - began, used.ru_maxrss, file=report)
sys.exit(status != 0)
"""
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Usage:
    cpu: float
    wall: float
    megabytes: float
    output: str

    def then(self, later: Usage) -> Usage:
        """Of two programs, one after the other."""
        peak = max(self.megabytes, later.megabytes)
        return Usage(self.cpu + later.cpu, self.wall + later.wall, peak, later.output)


def measure(*command: object, env: Mapping[str, str] | None = None) -> Usage:
    words = list(map(str, command))
    with tempfile.NamedTemporaryFile("r") as report:
        done = subprocess.run(
            [sys.executable, "-I", "-S", "-c", _LAUNCHER, report.name, *words],
            env={**os.environ, **(env or {})},
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise SystemExit(f"{shlex.join(words)[:300]} failed:\n{done.stderr[-2000:]}")
        cpu, wall, peak = map(float, report.read().split())
    return Usage(cpu, wall, peak * _RSS_UNIT / 1e6, done.stdout)


def quickest(runs: Iterable[Usage]) -> Usage:
    """Other work on the machine only ever adds time."""
    return min(runs, key=lambda usage: usage.cpu)
