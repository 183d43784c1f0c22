"""Trains a background model for speaker verification. It needs PyTorch.

This rebuilds the bundled encoder, for which `recipes.voice_cohort` then fits a wider cohort:

    python recipes/voices.py ../shared/corpora/librispeech/voices-background.tsv --out lipwise/data/voices
"""

import argparse
import sys
from pathlib import Path

from lipwise.errors import LipwiseError
from lipwise.training.voices.background import DEFAULT_STEPS, train_background


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("manifest", type=Path, help="a table with the columns path and speaker")
    parser.add_argument("--out", type=Path, required=True, help="the folder to write")
    parser.add_argument("--steps", type=int, default=DEFAULT_STEPS, help="the network's training steps")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    try:
        model = train_background(arguments.manifest, arguments.out, arguments.steps, arguments.seed)
    except LipwiseError as error:
        sys.exit(str(error))
    print(f"{arguments.out}: a background model of {model.description.speakers} speakers")


if __name__ == "__main__":
    main()
