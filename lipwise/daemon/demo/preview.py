"""A picture as the page is sent it."""

import base64
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from lipwise.media.stream import Mouth
from lipwise.numeric import Pixels

LONGEST_SIDE = 640


@dataclass(frozen=True)
class Preview:
    number: int
    pixels: Pixels
    mouth: Mouth

    @cached_property
    def encoded(self) -> dict[str, Any]:
        """Made only if a page asks, and once however many do."""
        scale = min(1.0, LONGEST_SIDE / max(self.pixels.shape[:2]))
        crop = self.mouth.crop
        return {
            "picture": _data_url(np.asarray(cv2.resize(self.pixels, None, fx=scale, fy=scale), np.uint8)),
            "mouth": None if crop is None else _data_url(crop),
            "corners": [[float(x), float(y)] for x, y in self.mouth.corners],
        }


def _data_url(pixels: Pixels) -> str:
    _, jpeg = cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, 85))
    return "data:image/jpeg;base64," + base64.b64encode(jpeg.tobytes()).decode()
