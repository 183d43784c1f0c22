"""CPU time of the feature selectors on 200,000 frames, and of NmRMR on a second of frames."""

import time

import numpy as np

from lipwise.selectors.features import MIFS, MRMR, SRFC, ConditionalMI, MaxMI
from lipwise.selectors.nmrmr import select_frames

FRAMES, FEATURES, CAUSES, CLASSES = 200_000, 300, 30, 40


def main() -> None:
    rng = np.random.default_rng(0)

    def normal(*shape: int) -> np.ndarray:
        return rng.standard_normal(shape, np.float32)

    labels = rng.integers(CLASSES, size=FRAMES)
    causes = normal(CLASSES, CAUSES)[labels] + normal(FRAMES, CAUSES)
    values = causes @ normal(CAUSES, FEATURES) + 3 * normal(FRAMES, FEATURES)
    SRFC(3).fit(values[:1000], labels[:1000])
    for selector in MaxMI, MIFS, MRMR, ConditionalMI, SRFC:
        start = time.thread_time()
        selector(60).fit(values, labels)
        print(f"{selector.__name__}: {time.thread_time() - start:.1f} s for 60 of {FEATURES}")
    classes, components = 3 * normal(2, 100, 8)
    select_frames(classes, components, 6, 10)
    start = time.thread_time()
    for _ in range(1000):
        select_frames(classes, components, 6, 10)
    print(f"NmRMR: {time.thread_time() - start:.3f} ms for 100 frames")


if __name__ == "__main__":
    main()
