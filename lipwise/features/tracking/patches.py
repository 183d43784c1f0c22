"""Cutting level patches from a picture, and finding a patch again in a later picture."""

import cmath
import math
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from lipwise.numeric import Floats, Pixels


class Pose(NamedTuple):
    """Where a face is. Points are x + iy: in pixels in the picture, in face widths on the face."""

    origin: complex
    """Between the lips, when they are closed."""
    axis: complex
    """One face width along the eye line, so its angle is the roll."""

    def at(self, point: complex) -> complex:
        return self.origin + self.axis * point

    def moved(self, shift: complex, turn: complex = 1) -> Pose:
        """`shift` is in face widths; `turn` scales and rolls about the new origin."""
        return Pose(self.at(shift), self.axis * turn)

    def toward(self, other: Pose, share: float) -> Pose:
        return Pose(
            self.origin + share * (other.origin - self.origin), self.axis + share * (other.axis - self.axis)
        )

    def distance(self, other: Pose) -> float:
        """In face widths."""
        return abs(other.origin - self.origin) / abs(self.axis)


class Spot(NamedTuple):
    """A soft patch on each side of the face's centre line, in face widths."""

    x: float
    y: float
    half_width: float
    half_height: float


@dataclass(frozen=True)
class Window:
    """A grid of square cells fixed to the face."""

    centre: complex
    width: float
    shape: tuple[int, int]
    most_taps: int = 3
    """A cell is the mean of up to this many points each way, which bounds the cost in a large picture."""
    ignored: tuple[Spot, ...] = ()
    """What a `Template` pays no heed to."""

    @property
    def cell(self) -> float:
        return self.width / self.shape[1]

    def points(self) -> tuple[Floats, Floats]:
        """The x of each column and the y of each row."""
        y, x = ((np.arange(count) - (count - 1) / 2) * self.cell for count in self.shape)
        return x + self.centre.real, y + self.centre.imag

    def blob(self, spot: Spot) -> Floats:
        x, y = self.points()
        across, down = (abs(x) - spot.x) / spot.half_width, (y[:, None] - spot.y) / spot.half_height
        return np.asarray(np.exp(-0.5 * (across**2 + down**2)))

    def grid(self, pose: Pose) -> Pose:
        """Maps column + i row, the centre of a cell, into the picture."""
        rows, columns = self.shape
        return pose.moved(self.centre - self.cell * complex(columns - 1, rows - 1) / 2, self.cell)

    def corners(self, pose: Pose) -> list[complex]:
        """Clockwise from the top left."""
        x, y = self.width / 2, self.cell * self.shape[0] / 2
        return [pose.at(self.centre + complex(*corner)) for corner in ((-x, -y), (x, -y), (x, y), (-x, y))]

    def cut(self, pixels: Pixels, pose: Pose) -> Floats:
        rows, columns = self.shape
        taps = min(self.most_taps, max(2, math.ceil(abs(pose.axis) * self.cell)))
        first, step = self.grid(pose).moved((1 / taps - 1) * (0.5 + 0.5j), 1 / taps)
        matrix = np.array([[step.real, -step.imag, first.real], [step.imag, step.real, first.imag]])
        fine = cv2.warpAffine(
            pixels,
            matrix,
            (columns * taps, rows * taps),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        patch = cv2.resize(fine.astype(np.float32), (columns, rows), interpolation=cv2.INTER_AREA)
        return np.asarray(patch, np.float32)

    def cut_pixels(self, pixels: Pixels, pose: Pose) -> Pixels:
        return np.asarray(cv2.convertScaleAbs(self.cut(pixels, pose)), np.uint8)


def likeness(patch: Floats, other: Floats) -> float:
    """The correlation of two patches of one shape."""
    return float(cv2.matchTemplate(patch, other, cv2.TM_CCOEFF_NORMED)[0, 0])


@cache
def _weights_and_shading(window: Window) -> tuple[Floats, Floats]:
    """Each cell's weight, and orthonormal rows that span weighted polynomials up to second order."""
    x, y = (axis.ravel() for axis in np.meshgrid(*window.points()))
    weights = 1 - sum((window.blob(spot).ravel() for spot in window.ignored), np.zeros(len(x)))
    return weights, np.linalg.qr((weights * np.stack([x**0, x, y, x * x, x * y, y * y])).T)[0].T


class Template:
    """Inverse-compositional Lucas-Kanade over shift, scale and roll, blind to contrast and smooth shading."""

    def __init__(self, window: Window, patch: Floats) -> None:
        self._window = window
        self._weights, light = _weights_and_shading(window)
        x, y = window.points()
        down, across = np.gradient(patch.astype(np.float64), window.cell)
        motions = np.stack([across, down, across * x + down * y[:, None], down * x - across * y[:, None]])
        rows = np.vstack([patch.ravel(), motions.reshape(4, -1)]) * self._weights
        rows -= rows @ light.T @ light
        rows /= np.linalg.norm(rows[0]) + 1e-6
        fit = np.linalg.solve(rows @ rows.T + 1e-9 * np.eye(5), rows)
        self._probes = np.vstack([rows[0], fit[1:], light])

    def align(self, pixels: Pixels, pose: Pose, steps: int, tolerance: float) -> tuple[Pose, float]:
        """The pose near `pose` that fits best, and the correlation there. `tolerance` is in cells."""
        match = 0.0
        for _ in range(steps):
            patch = self._window.cut(pixels, pose).ravel() * self._weights
            gain, dx, dy, grow, roll, *shading = (self._probes @ patch).tolist()
            contrast = math.sqrt(max(float(patch @ patch) - sum(part * part for part in shading), 1.0))
            match = gain / contrast
            if match < 0.1:
                return pose, 0.0
            shift, turn = complex(dx, dy) / contrast, complex(grow, roll) / contrast
            pose = pose.moved(-shift, cmath.exp(-turn))
            if abs(shift) + abs(turn) * self._window.width / 2 < tolerance * self._window.cell:
                break
        return pose, min(match, 1.0)
