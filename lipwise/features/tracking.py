"""Follows one face from picture to picture and cuts out its mouth."""

from lipwise.features.faces import find_face
from lipwise.features.patches import Pose, Template, Window
from lipwise.media.stream import MOUTH_SHAPE, Mouth, Picture, to_samples

MOUTH = Window(0.43j, 0.46, MOUTH_SHAPE, 4)
_UPPER_FACE = Window(0.06j, 0.66, (22, 32), 2)


class MouthTracker:
    def __init__(self) -> None:
        self._face: tuple[Pose, Template] | None = None
        self._next_search = 0

    def track(self, picture: Picture) -> Mouth:
        pixels = picture.pixels
        if not self._face and picture.time >= self._next_search and pixels[::8, ::8].std() > 2:
            self._next_search = picture.time + to_samples(0.2)
            if found := find_face(pixels):
                self._face = found, Template(_UPPER_FACE, _UPPER_FACE.cut(pixels, found))
        if not self._face:
            return Mouth(picture.time, None)
        pose, template = self._face
        pose, match = template.align(pixels, pose, 8, 0.05)
        if match < 0.5:
            self._face = None
            return Mouth(picture.time, None)
        self._face = pose, template
        height, width = pixels.shape
        corners = tuple((point.real / width, point.imag / height) for point in MOUTH.corners(pose))
        return Mouth(picture.time, MOUTH.cut_pixels(pixels, pose), match, corners)
