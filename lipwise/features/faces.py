"""Finding faces in a picture."""

import cmath
import threading
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from lipwise.features.patches import Pose, Template, Window
from lipwise.numeric import Pixels

_lock = threading.Lock()
_EYES = -0.11j
_SYMMETRY = Window(0.15j, 0.66, (24, 22))
_SURROUND = Window(-_EYES, 1.4, (42, 42), 4)


@cache
def _cascade() -> cv2.CascadeClassifier:
    cv2.setNumThreads(1)
    return cv2.CascadeClassifier(str(Path(cv2.__file__).parent / "data/haarcascade_frontalface_alt2.xml"))


def _detect(window: Window, pixels: Pixels, pose: Pose, growth: float, votes: int, least: int) -> list[Pose]:
    patch = window.cut_pixels(pixels, pose)
    with _lock:
        boxes = _cascade().detectMultiScale(patch, growth, votes, minSize=(least, least))
    corner = window.corners(pose)[0]
    grid = Pose(corner, pose.axis * window.cell)
    return [
        grid.moved(complex(x + w / 2, y + w / 2), w).moved(_EYES) for x, y, w, _ in np.array(boxes).tolist()
    ]


def find_face(pixels: Pixels) -> Pose | None:
    height, width = pixels.shape
    scale = 96 / min(height, width)
    window = Window(0, width, (round(height * scale), round(width * scale)))
    faces = _detect(window, pixels, Pose(complex(width, height) / 2, 1), 1.2, 2, 20)
    if not faces:
        return None
    pose = max(faces, key=lambda face: abs(face.axis))
    for _ in range(3):
        mirror, _ = Template(_SYMMETRY, _SYMMETRY.cut(pixels, pose)[:, ::-1]).align(pixels, pose, 3, 0.05)
        shift = ((mirror.origin - pose.origin) / pose.axis).real
        pose = pose.moved(shift / 2, cmath.exp(0.5j * cmath.phase(mirror.axis / pose.axis)))
    votes = _detect(_SURROUND, pixels, pose, 1.05, 0, 24)
    if len(votes) < 3:
        return None
    drop = sum(((vote.origin - pose.origin) / pose.axis).imag for vote in votes) / len(votes)
    return pose.moved(1j * drop, sum(abs(vote.axis / pose.axis) for vote in votes) / len(votes))
