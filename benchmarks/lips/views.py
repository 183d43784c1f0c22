"""What a camera might see in place of a clear view of the talker's mouth."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from lipwise.decoding.synchrony import MOST_FACES
from lipwise.features.tracking import MouthTracker
from lipwise.media.files import read_media
from lipwise.media.stream import Mouth, Picture, to_samples
from lipwise.numeric import Pixels

_CALM_PICTURES = 6


def tracked(pictures: Iterable[Picture]) -> list[Mouth]:
    """Of every face, in the order in which a recogniser takes them."""
    tracker = MouthTracker()
    return [mouth for picture in pictures for mouth in tracker.track_all(picture, MOST_FACES)]


def _pictures(path: Path) -> list[Picture]:
    return [item for item in read_media(path, sound=False) if isinstance(item, Picture)]


def _each(pictures: Sequence[Picture], change: Callable[[Pixels], Pixels]) -> list[Picture]:
    return [replace(picture, pixels=np.ascontiguousarray(change(picture.pixels))) for picture in pictures]


def beside(pictures: Sequence[Picture], others: Sequence[Picture]) -> list[Picture]:
    """With another face on the left, a quarter larger. Its pictures go back and forth."""
    loop, shown = [*others, *others[-2:0:-1]], []
    for number, picture in enumerate(pictures):
        larger = cv2.resize(loop[number % len(loop)].pixels, None, fx=1.25, fy=1.25)
        own = np.pad(picture.pixels, ((len(larger) - len(picture.pixels), 0), (0, 0)), "edge")
        shown.append(replace(picture, pixels=np.hstack([larger, own])))
    return shown


def _calmest(pictures: Sequence[Picture]) -> Sequence[Picture]:
    mouths = list(map(MouthTracker().track, pictures))
    times = {mouth.time for mouth in _calmest_moment(mouths)}
    return [picture for picture in pictures if picture.time in times]


def filmed(path: Path, view: str, other: Path | None) -> list[Mouth]:
    """For the views that change the pictures, which must then be tracked. Some show the `other` clip too."""
    pictures = _pictures(path)
    if view == "covered":
        pictures = covered(pictures, tracked(pictures))
    elif view == "frozen":
        pictures = frozen(pictures)
    elif view == "mirrored":
        pictures = _each(pictures, np.fliplr)
    elif view == "side-lit":
        light = np.linspace(-0.6, 2, pictures[0].pixels.shape[1]).clip(0.2, 1.3)
        pictures = _each(pictures, lambda pixels: (pixels * light).clip(0, 255).astype(np.uint8))
    elif other:
        pictures = beside(pictures, _calmest(_pictures(other)) if "silent" in view else _pictures(other))
    return tracked(pictures)


def seen(view: str, path: Path, other: Path, film: Callable[..., list[Mouth]] = filmed) -> list[Mouth]:
    """`other` is a clip of another sentence. `film` may cache."""
    if view in ("covered", "frozen", "mirrored", "side-lit") or view.startswith("beside"):
        return film(path, view, other if view.startswith("beside") else None)
    mouths = film(other if view == "dubbed" else path, "clear", None)
    if view.endswith("ms late"):
        return [replace(mouth, time=mouth.time + to_samples(int(view.split()[0]) / 1000)) for mouth in mouths]
    if view == "still":
        return still(mouths)
    return mouths[{"5 fps": slice(None, None, 5), "appearing": slice(35, None)}.get(view, slice(None))]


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


def _calmest_moment(mouths: Sequence[Mouth]) -> list[Mouth]:
    shown = [mouth for mouth in mouths if mouth.crop is not None]
    moments = [shown[i : i + _CALM_PICTURES] for i in range(len(shown) - _CALM_PICTURES + 1)]
    return min(moments, key=lambda moment: np.var([mouth.crop for mouth in moment], axis=0).mean())


def still(mouths: Sequence[Mouth]) -> list[Mouth]:
    """The clip's calmest moment, back and forth: a live face, with the camera's noise, that says nothing."""
    calmest = _calmest_moment(mouths)
    loop = calmest + calmest[-2:0:-1]
    return [replace(loop[i % len(loop)], time=mouth.time) for i, mouth in enumerate(mouths)]
