"""When to search for a face, and how hard, so that an empty room costs next to nothing."""

from collections.abc import Iterator, Sequence
from itertools import cycle

import cv2
import numpy as np

from lipwise.features.tracking.faces import find_faces
from lipwise.features.tracking.patches import Pose
from lipwise.media.stream import Picture, Samples, to_samples
from lipwise.numeric import Floats, Pixels

_QUICK_LOOK = (0.28, 0.0)
_SLOW_LOOKS = ((0.19, 0.0), (0.22, 18.0), (0.22, -18.0), (0.11, 0.0))
"""The smallest face, as a share of the picture's shorter side, and the tilt in degrees."""
_SURE_VOTES = 8
"""A sighting with fewer may be part of a face, or no face, so it waits until every look is done."""
_SHORTEST_WAIT = to_samples(0.2)
_BUSY_WAIT = to_samples(0.6)
_STILL_WAIT = to_samples(4)
_SETTLED = to_samples(1.5)
_PATIENCE = to_samples(5)
"""A picture that has kept changing this long with no face in it is searched at the busy rate."""
_SMALLEST_COMPANY = 0.15
_COMPANY_WAIT = to_samples(1)
_SMALLEST_PICTURE = 32
_THUMBNAIL = 16
_BLANK = 1.0
"""In grey levels of standard deviation."""


def _thumbnail(pixels: Pixels) -> Floats:
    points = cv2.resize(pixels, (4 * _THUMBNAIL,) * 2, interpolation=cv2.INTER_NEAREST).astype(np.float32)
    return np.asarray(cv2.resize(points, (_THUMBNAIL,) * 2, interpolation=cv2.INTER_AREA), np.float32)


def _contrast(thumbnail: Floats) -> float:
    return float(cv2.meanStdDev(thumbnail)[1].item())


def _differ(thumbnail: Floats, other: Floats) -> bool:
    return cv2.norm(thumbnail, other, cv2.NORM_INF) > 5 + 0.2 * _contrast(thumbnail)


class FaceSearch:
    """The first picture with anything in it gets every look. Later ones get the quick look and a slow one."""

    def __init__(self) -> None:
        self._slow_looks = cycle(_SLOW_LOOKS)
        self._owed = 0
        """How many slow looks the picture has yet to get since it last changed."""
        self._searched: Floats | None = None
        self._searched_at: Samples = -_STILL_WAIT
        self._changed_at: Samples = 0
        self._calm_at: Samples = 0

    def restart(self) -> None:
        self._searched = None

    def faces(self, picture: Picture, known: Sequence[Pose] = ()) -> Iterator[Pose]:
        """Nothing when no search is due. Looks are taken only as faces are asked for."""
        if min(picture.pixels.shape) < _SMALLEST_PICTURE:
            return
        unsure = []
        for smallest, tilt in self._due(picture):
            for sighting in find_faces(picture.pixels, smallest, tilt, known):
                if sighting.votes >= _SURE_VOTES:
                    yield sighting.pose
                else:
                    unsure.append(sighting)
        yield from (sighting.pose for sighting in sorted(unsure, key=lambda sighting: -sighting.votes))

    def _due(self, picture: Picture) -> list[tuple[float, float]]:
        waited = picture.time - self._searched_at
        thumbnail = _thumbnail(picture.pixels)
        contrast = _contrast(thumbnail)
        if self._searched is None:
            self._calm_at, changed, cleared = picture.time, True, False
        else:
            changed = _differ(thumbnail, self._searched)
            # The light came on, or a video's grey opening has ended.
            cleared = changed and contrast > 2 * _contrast(self._searched)
        if changed:
            self._owed, self._changed_at = len(_SLOW_LOOKS), picture.time
        elif picture.time - self._changed_at > _SETTLED:
            self._calm_at = picture.time
        busy = picture.time - self._calm_at > _PATIENCE
        wait = _STILL_WAIT if not self._owed else _BUSY_WAIT if busy else 0 if cleared else _SHORTEST_WAIT
        if waited < wait:
            return []
        if contrast < _BLANK:
            self._searched, self._owed = thumbnail, 0
            return []
        count = len(_SLOW_LOOKS) if self._searched is None or (cleared and not busy) else 1
        self._owed = max(0, self._owed - count)
        slow_looks = _SLOW_LOOKS if count > 1 else [next(self._slow_looks)]
        self._searched, self._searched_at = thumbnail, picture.time
        return [_QUICK_LOOK, *slow_looks]


class CompanySearch:
    """For more faces beside those being followed: upright ones, when the rest of the picture has changed."""

    def __init__(self) -> None:
        self._searched: Floats | None = None
        self._due_at: Samples = 0

    def restart(self) -> None:
        self._searched = None

    def faces(self, picture: Picture, known: Sequence[Pose]) -> list[Pose]:
        if picture.time < self._due_at:
            return []
        thumbnail, self._due_at = _thumbnail(picture.pixels), picture.time + _SHORTEST_WAIT
        if self._searched is not None:
            columns = (np.arange(_THUMBNAIL) + 0.5) * picture.pixels.shape[1] / _THUMBNAIL
            rest = np.all([abs(columns - pose.origin.real) > abs(pose.axis) for pose in known], axis=0)
            if not _differ(np.where(rest, thumbnail, self._searched), self._searched):
                return []
        self._searched, self._due_at = thumbnail, picture.time + _COMPANY_WAIT
        sightings = find_faces(picture.pixels, _SMALLEST_COMPANY, 0.0, known)
        return [sighting.pose for sighting in sightings if sighting.votes >= _SURE_VOTES]
