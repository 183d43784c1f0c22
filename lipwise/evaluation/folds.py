"""Speaker-disjoint folds: each file is recognised by a word model that never heard its speaker."""

from collections.abc import Iterator, Sequence

from lipwise.config import Config
from lipwise.core.engine import Engine, default_or_named_grammar
from lipwise.core.speakers import Speakers
from lipwise.corpus.clips import Clip
from lipwise.decoding.vocabulary import Vocabulary
from lipwise.errors import LipwiseError


def split_by_speaker(speakers: Sequence[str], count: int) -> Iterator[tuple[list[int], list[int]]]:
    """For each fold, the places of the files to train on and to test."""
    from sklearn.model_selection import GroupKFold

    if not 2 <= count <= len(set(speakers)):
        raise LipwiseError(
            f"--folds must be from 2 to the number of speakers, which is {len(set(speakers))}; got {count}"
        )
    return (
        (train.tolist(), test.tolist()) for train, test in GroupKFold(count).split(speakers, groups=speakers)
    )


def trained_engine(clips: Sequence[Clip], config: Config, seed: int) -> Engine:
    from lipwise.training.train import train_model

    model = train_model(clips, seed=seed)
    vocabulary = Vocabulary.of(default_or_named_grammar(config, model), model, config)
    speakers = Speakers(config) if "voice" in config.require else None
    return Engine(config, model, vocabulary, model.lips, speakers)
