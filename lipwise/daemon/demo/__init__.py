"""The page of `lipwise demo`, and what feeds it."""

from pathlib import Path

SAMPLE = Path(__file__).parents[2] / "data" / "sample.opus"
