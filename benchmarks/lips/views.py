"""What a camera might see in place of a clear view of the talker's mouth."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import cv2
import numpy as np

from lipwise.features.tracking import MouthTracker
from lipwise.media.stream import Mouth, Picture

_CALM_PICTURES = 6


def tracked(pictures: Iterable[Picture]) -> list[Mouth]:
    return list(map(MouthTracker().track, pictures))


def frozen(pictures: Sequence[Picture]) -> list[Picture]:
    """A stalled camera, which repeats one picture from the middle of the sentence."""
    return [replace(picture, pixels=pictures[len(pictures) // 2].pixels) for picture in pictures]


def covered(pictures: Sequence[Picture], mouths: Sequence[Mouth]) -> list[Picture]:
    """Behind a blotchy, slightly swaying patch as bright as the skin, as if a hand were held there."""
    if not (outlines := [mouth.corners for mouth in mouths if mouth.corners]):
        return list(pictures)
    rng, shape = np.random.default_rng(0), pictures[0].pixels.shape
    corners = np.median(outlines, axis=0) * shape[::-1]
    centre, (width, height) = corners.mean(axis=0), (1.25 * np.ptp(corners, axis=0)).astype(int)
    skin = np.median([mouth.crop for mouth in mouths if mouth.crop is not None])
    hand = skin + cv2.resize(rng.normal(0, 12, (5, 5)), (width, height), interpolation=cv2.INTER_CUBIC)
    shown = []
    for number, picture in enumerate(pictures):
        sway = 2 * np.sin(number * np.array([0.2, 0.13]))
        left, top = np.maximum(centre + sway - (width / 2, height / 2), 0).round().astype(int)
        pixels = picture.pixels.copy()
        behind = pixels[top : top + height, left : left + width]
        behind[:] = (hand[: len(behind), : behind.shape[1]] + rng.normal(0, 1.5, behind.shape)).clip(0, 255)
        shown.append(replace(picture, pixels=pixels))
    return shown


def still(mouths: Sequence[Mouth]) -> list[Mouth]:
    """The clip's calmest moment, back and forth: a live face, with the camera's noise, that says nothing."""
    seen = [mouth for mouth in mouths if mouth.crop is not None]
    moments = [seen[i : i + _CALM_PICTURES] for i in range(len(seen) - _CALM_PICTURES + 1)]
    if not moments:
        return list(mouths)
    calmest = min(moments, key=lambda moment: np.var([mouth.crop for mouth in moment], axis=0).mean())
    loop = calmest + calmest[-2:0:-1]
    return [replace(loop[i % len(loop)], time=mouth.time) for i, mouth in enumerate(mouths)]
