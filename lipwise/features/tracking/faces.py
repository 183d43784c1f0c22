"""Finding faces, and placing each one the same way every time it is found.

A Haar box wanders by several per cent between pictures of one face. It only starts a fit to a sketch of
a face, which ends in the same place from any start nearby.
"""

import cmath
import math
import threading
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from cv2.data import haarcascades

from lipwise.errors import LipwiseError
from lipwise.features.tracking.patches import Pose, Spot, Template, Window
from lipwise.numeric import Pixels

_BOX_CENTRE = -0.29j
_SMALLEST_BOX = 20
_SURROUND = Window(_BOX_CENTRE, 1.4, (38, 38), 4)
_FEATURES = Window(-0.22j, 0.68, (38, 34))
_INNER_FACE = Window(-0.22j, 0.56, (27, 21))
_LIPS = Window(-0.06j, 0.38, (16, 22))
_SKETCH_BRIGHTNESS = {
    Spot(0.172, -0.48, 0.09, 0.025): -0.6,  # brows
    Spot(0.172, -0.4, 0.06, 0.03): -1.0,  # eyes
    Spot(0.0, -0.3, 0.035, 0.1): 0.2,  # ridge of the nose
    Spot(0.2, -0.27, 0.08, 0.06): 0.15,  # cheeks
    Spot(0.04, -0.145, 0.05, 0.022): -0.7,  # nostrils
    Spot(0.0, 0.0, 0.1, 0.032): -0.8,  # lips
}
_ROLLS = (0, 0.24, -0.24, 0.48, -0.48)
"""Where a fit starts, in radians from the box. From too far off it would pair an eye with a brow."""
_LEAST_SKETCH_MATCH = 0.3
_VOTES_TO_ACQUIRE = 3
_VOTES_TO_KEEP = 2
_HEADROOM = 0.2
"""The search goes on above the picture by this share of its height, for a face cut at the forehead."""
SAME_PLACE = 0.5
"""In face widths."""

# A cascade keeps the picture that it is scanning, so threads take turns.
_cascade_lock = threading.Lock()


class Sighting(NamedTuple):
    pose: Pose
    votes: int


@cache
def _cascade() -> cv2.CascadeClassifier:
    file = Path(haarcascades) / "haarcascade_frontalface_alt2.xml"
    if not (file.is_file() and hasattr(cv2, "CascadeClassifier")):  # OpenCV's packages overwrite each other.
        raise LipwiseError(
            f"this OpenCV ({cv2.__version__}) has no face detector; uninstall every opencv package, "
            "then install opencv-contrib-python-headless 5.1 or later"
        )
    return cv2.CascadeClassifier(str(file))


@cache
def _sketch() -> Template:
    blobs = [brightness * _FEATURES.blob(spot) for spot, brightness in _SKETCH_BRIGHTNESS.items()]
    return Template(_FEATURES, np.sum(blobs, axis=0))


def _boxes(window: Window, pixels: Pixels, pose: Pose, growth: float, votes: int) -> list[Pose]:
    # The cascade passes over anything of low contrast, such as a face in dim light.
    patch = cv2.equalizeHist(window.cut_pixels(pixels, pose))
    with _cascade_lock:
        boxes = np.array(_cascade().detectMultiScale(patch, growth, votes - 1)).tolist()
    grid = window.grid(pose)
    return [
        grid.moved(complex(x, y) + (side - 1) * (0.5 + 0.5j), side).moved(-_BOX_CENTRE)
        for x, y, side, _ in sorted(boxes, key=lambda box: (-box[2], box))
    ]


def _mirror_line(window: Window, pixels: Pixels, pose: Pose) -> Pose:
    """The pose about which the window is most symmetric: halfway to where its mirror image fits."""
    mirrored, _ = Template(window, window.cut(pixels, pose)[:, ::-1]).align(pixels, pose, 4, 0.05)
    shift = ((mirrored.origin - pose.origin) / pose.axis).real
    return pose.moved(shift / 2, cmath.exp(0.5j * cmath.phase(mirrored.axis / pose.axis)))


def fit_face(pixels: Pixels, near: Pose) -> Pose | None:
    """The exact pose of the face at about `near`; None if what is there does not fit one."""
    pose, match = _sketch().align(pixels, near, 15, 0.02)
    if match < _LEAST_SKETCH_MATCH or near.distance(pose) > 0.2 or not 0.7 < abs(pose.axis / near.axis) < 1.3:
        return None
    # The two err differently in roll, so their mean is steadier than either.
    pose = pose.toward(_mirror_line(_INNER_FACE, pixels, pose), 0.5)
    # When the head is turned, the lips lie to one side of the eyes' centre line.
    centred = _mirror_line(_LIPS, pixels, pose)
    return Pose(centred.origin, pose.axis) if pose.distance(centred) < 0.06 else pose


def _votes(pixels: Pixels, pose: Pose) -> list[Pose]:
    """Every box that the cascade accepts close to `pose`. A true face gets many."""
    return _boxes(_SURROUND, pixels, pose, 1.08, 1)


def is_face(pixels: Pixels, pose: Pose) -> bool:
    return len(_votes(pixels, pose)) >= _VOTES_TO_KEEP


def _levelled(pixels: Pixels, box: Pose) -> Pose:
    def rolled(angle: float) -> Pose:
        return box.moved(_BOX_CENTRE, cmath.exp(1j * angle)).moved(-_BOX_CENTRE)

    best, _ = max((_sketch().align(pixels, rolled(roll), 6, 0.1) for roll in _ROLLS), key=lambda fit: fit[1])
    return rolled(cmath.phase(best.axis / box.axis))


def find_faces(
    pixels: Pixels, smallest: float, tilt: float = 0.0, known: Sequence[Pose] = ()
) -> Iterator[Sighting]:
    """Largest first, down to `smallest` as a share of the picture's shorter side. `tilt` is in degrees."""
    height, width = pixels.shape
    scale = min(1.0, _SMALLEST_BOX / (smallest * min(height, width)))
    whole = Window(0, width, (round(height * (1 + _HEADROOM) * scale), round(width * scale)))
    view = Pose(complex(width - 1, height * (1 - _HEADROOM) - 1) / 2, cmath.rect(1, math.radians(tilt)))
    for box in _boxes(whole, pixels, view, 1.2, 2):
        if any(pose.distance(box) < SAME_PLACE for pose in known):
            continue
        votes = _votes(pixels, _levelled(pixels, box))
        if len(votes) >= _VOTES_TO_ACQUIRE and (
            pose := fit_face(pixels, Pose(*np.mean(votes, axis=0).tolist()))
        ):
            yield Sighting(pose, len(votes))
