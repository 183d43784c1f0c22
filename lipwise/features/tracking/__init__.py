"""Follows faces from picture to picture and cuts out their mouths."""

from collections.abc import Iterator

import cv2

from lipwise.features.lips import MOUTH_CENTRE, MOUTH_WIDTH
from lipwise.features.tracking.face_search import CompanySearch, FaceSearch
from lipwise.features.tracking.faces import SAME_PLACE, fit_face, is_face
from lipwise.features.tracking.patches import Pose, Spot, Template, Window, likeness
from lipwise.media.stream import MOUTH_SHAPE, Mouth, Picture, to_samples
from lipwise.numeric import Pixels

_MOUTH = Window(MOUTH_CENTRE, MOUTH_WIDTH, MOUTH_SHAPE)
_EYELIDS = Spot(0.172, -0.4, 0.08, 0.045)
_UPPER_FACE = Window(-0.31j, 0.68, (22, 34), 2, ignored=(_EYELIDS,))
_ROUGH_FACE = Window(-0.32j, 0.64, (11, 16), 2)
_REACH = Window(-0.32j, 1.92, (37, 48), 2)
"""Where `_ROUGH_FACE` is sought after a jump, in cells of the same size."""
_WHOLE_FACE = Window(-0.2j, 0.7, (18, 16), 4)

_LOST_MATCH = 0.5
_DOUBTFUL_MATCH = 0.75
_SMALLEST_FACE = 16
"""In pixels."""
_FIRST_REVIEW = to_samples(0.1)
_LONGEST_REVIEW = to_samples(1)
_MOST_FITS = 10
"""How many fits are averaged; older ones fade."""
_CONFIRM_AFTER = to_samples(3)
_GIVE_UP_AFTER = to_samples(8)
_WAIT_FOR_RETURN = to_samples(1.5)
_WAIT_FOR_COMPANY = to_samples(0.3)
_FIRST_SIGN_OF_LIFE = to_samples(3)
_NEXT_SIGN_OF_LIFE = to_samples(30)
_STILL_LIKENESS = 0.985
_STRAY_FIT = 2.5
"""In pixels of the crop. An open mouth can move one fit this far, but seldom two in a row."""


class _Portrait:
    """How one place in the picture looked."""

    def __init__(self, pixels: Pixels, pose: Pose) -> None:
        self.pose = pose
        self._look = _WHOLE_FACE.cut(pixels, pose)

    def has_changed(self, pixels: Pixels) -> bool:
        return likeness(_WHOLE_FACE.cut(pixels, self.pose), self._look) < _STILL_LIKENESS


class _Face:
    """Each picture is aligned to a recent view of the eyes and nose, which speech does not move.

    Now and then a review fits the face afresh, averages that into the pose and renews the view. So the
    view keeps up with the light and the head's turn, and errors cannot add up.
    """

    def __init__(self, picture: Picture, pose: Pose) -> None:
        self.pose = pose
        self.match = 1.0
        self.seen_at = self._confirmed_at = picture.time
        self.alive_until = picture.time + _FIRST_SIGN_OF_LIFE
        self._shape = picture.pixels.shape
        self._fits = 1
        self._strayed = False
        self._review_gap = _FIRST_REVIEW
        self._remember(picture)

    def follow(self, picture: Picture) -> bool:
        """Whether the face is in this picture."""
        pixels = picture.pixels
        if pixels.shape != self._shape:
            self._resize(pixels.shape)
        pose, match = self._view.align(pixels, self.pose, 6, 0.05)
        if match < max(self.match - 0.1, _DOUBTFUL_MATCH):
            jumped = self._view.align(pixels, self._seek(pixels), 8, 0.05)
            pose, match = max((pose, match), jumped, key=lambda fit: fit[1])
        if match < _LOST_MATCH or not self._is_plausible(pose):
            return False
        sudden = match < self.match - 0.2 or picture.time - self.seen_at > _LONGEST_REVIEW
        if sudden and match < _DOUBTFUL_MATCH and not is_face(pixels, pose):
            return False
        self.pose, self.match = pose, match
        gap = _FIRST_REVIEW if match < _DOUBTFUL_MATCH else self._review_gap
        if picture.time - self._reviewed_at >= gap:
            self._review(picture)
        if picture.time - self._confirmed_at >= _GIVE_UP_AFTER:
            return False
        self.seen_at = picture.time
        return True

    def resembles(self, pixels: Pixels, pose: Pose) -> bool:
        return self._view.align(pixels, pose, 6, 0.05)[1] > _DOUBTFUL_MATCH

    def mouth(self, picture: Picture) -> Mouth:
        height, width = picture.pixels.shape
        corners = tuple((point.real / width, point.imag / height) for point in _MOUTH.corners(self.pose))
        return Mouth(picture.time, _MOUTH.cut_pixels(picture.pixels, self.pose), self.match, corners)

    def _resize(self, shape: tuple[int, ...]) -> None:
        # A camera's modes share a centre, and most share their height of view.
        old_centre, centre = (complex(size[1] - 1, size[0] - 1) / 2 for size in (self._shape, shape))
        scale = max(shape[0], 1) / self._shape[0]
        self.pose = Pose(centre + scale * (self.pose.origin - old_centre), scale * self.pose.axis)
        self._shape = shape

    def _seek(self, pixels: Pixels) -> Pose:
        scores = cv2.matchTemplate(_REACH.cut(pixels, self.pose), self._rough_view, cv2.TM_CCOEFF_NORMED)
        middle = complex(scores.shape[1] - 1, scores.shape[0] - 1) / 2
        return self.pose.moved((complex(*cv2.minMaxLoc(scores)[3]) - middle) * _REACH.cell)

    def _is_plausible(self, pose: Pose) -> bool:
        height, width = self._shape
        in_view = 0 <= pose.origin.real < width and 0 <= pose.origin.imag < height
        return in_view and abs(pose.axis) >= _SMALLEST_FACE and abs(pose.axis / self.pose.axis - 1) < 0.4

    def _review(self, picture: Picture) -> None:
        pixels, time = picture.pixels, picture.time
        self._reviewed_at = time
        self._review_gap = min(2 * self._review_gap, _LONGEST_REVIEW)
        if self._portrait.has_changed(pixels):
            self.alive_until = time + _NEXT_SIGN_OF_LIFE
        doubtful = self.match < _DOUBTFUL_MATCH
        if doubtful or time - self._confirmed_at >= _CONFIRM_AFTER:
            if not is_face(pixels, self.pose):
                return
            self._confirmed_at = time
        if fitted := fit_face(pixels, self.pose):
            self._average(fitted, afresh=doubtful)
            self._remember(picture)

    def _average(self, fitted: Pose, afresh: bool) -> None:
        apart = max(
            abs(a - b) for a, b in zip(_MOUTH.corners(fitted), _MOUTH.corners(self.pose), strict=True)
        )
        strays = apart > _STRAY_FIT * _MOUTH.cell * abs(self.pose.axis)
        if afresh or (strays and self._strayed):
            self._fits, self._review_gap, strays = 0, _FIRST_REVIEW, False
        self._strayed = strays
        if strays:
            self._review_gap = min(self._review_gap, _LONGEST_REVIEW // 2)
        else:
            self._fits = min(self._fits + 1, _MOST_FITS)
            self.pose = self.pose.toward(fitted, 1 / self._fits)

    def _remember(self, picture: Picture) -> None:
        self._reviewed_at = picture.time
        self._view = Template(_UPPER_FACE, _UPPER_FACE.cut(picture.pixels, self.pose))
        self._rough_view = _ROUGH_FACE.cut(picture.pixels, self.pose)
        self._portrait = _Portrait(picture.pixels, self.pose)


class MouthTracker:
    """Acquires the largest face and keeps to it. The result depends only on the pictures and their times."""

    def __init__(self) -> None:
        cv2.setNumThreads(1)
        self._search = FaceSearch()
        self._face: _Face | None = None
        self._in_view = False
        self._rival: _Portrait | None = None
        self._company_search = CompanySearch()
        self._company: list[_Face | None] = []

    def track_all(self, picture: Picture, most: int) -> list[Mouth]:
        """What `track` gives, then the mouths of other faces. Each keeps its place in the list."""
        mouths = [self.track(picture)]
        known = [self._face.pose] if self._face and self._in_view else []
        for place, face in enumerate(self._company):
            if face and face.follow(picture) and all(face.pose.distance(pose) > SAME_PLACE for pose in known):
                known.append(face.pose)
                mouths.append(face.mouth(picture))
                continue
            mouths.append(Mouth(picture.time, None))
            if face and picture.time - face.seen_at > _WAIT_FOR_COMPANY:
                self._company[place] = None
                self._company_search.restart()
        if known and sum(face is not None for face in self._company) < most - 1:
            for pose in self._company_search.faces(picture, known):
                if None not in self._company and len(mouths) < most:
                    self._company.append(None)
                    mouths.append(Mouth(picture.time, None))
                if None in self._company:
                    place = self._company.index(None)
                    self._company[place] = found = _Face(picture, pose)
                    mouths[1 + place] = found.mouth(picture)
        return mouths

    def _others(self, picture: Picture) -> Iterator[Pose]:
        return self._search.faces(picture, [face.pose for face in self._company if face])

    def track(self, picture: Picture) -> Mouth:
        face = self._face
        if face and face.follow(picture):
            if picture.time > face.alive_until and not any(self._company):
                face = self._moving_rival(picture, face) or face
            else:
                self._rival = None
            self._face, self._in_view = face, True
            return face.mouth(picture)
        if self._in_view:
            self._search.restart()
        elif face and picture.time - face.seen_at > _WAIT_FOR_RETURN:
            face = self._face = None
            self._search.restart()
        self._in_view = False
        for pose in self._others(picture):
            if not face or face.pose.distance(pose) < SAME_PLACE or face.resembles(picture.pixels, pose):
                self._face, self._in_view = _Face(picture, pose), True
                return self._face.mouth(picture)
        return Mouth(picture.time, None)

    def _moving_rival(self, picture: Picture, face: _Face) -> _Face | None:
        """A face that never moves may be a poster. It gives way to one that does."""
        for pose in self._others(picture):
            if face.pose.distance(pose) > SAME_PLACE:
                self._rival = self._rival or _Portrait(picture.pixels, pose)
                break
        if self._rival and self._rival.has_changed(picture.pixels):
            fitted, self._rival = fit_face(picture.pixels, self._rival.pose), None
            if fitted and is_face(picture.pixels, fitted):
                return _Face(picture, fitted)
        return None
