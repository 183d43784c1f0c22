import cmath
import csv
import math
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import cv2
import numpy as np
import pytest

from lipwise.features.tracking import MouthTracker, face_search
from lipwise.features.tracking.patches import Pose, Template, Window
from lipwise.media.files import read_media
from lipwise.media.stream import MOUTH_SHAPE, Picture, to_samples

GRID = (360, 288)
VGA = (640, 480)


@cache
def frames_of(path):
    frames = [item.pixels for item in read_media(path, sound=False) if isinstance(item, Picture)]
    return [frame for frame in frames if frame.std() > 5]


def listed(shared, name):
    with (shared / "corpora/grid" / name).open() as file:
        return [
            (row["speaker"], shared / "corpora/grid" / row["path"])
            for row in csv.DictReader(file, delimiter="\t")
        ]


@pytest.fixture
def clip(shared):
    return frames_of(listed(shared, "s1-train.tsv")[0][1])


@pytest.fixture
def talkers(shared):
    return [frames_of(path) for path in dict(listed(shared, "others.tsv")).values()]


def track(frames, fps=25):
    tracker = MouthTracker()
    return [tracker.track(Picture(to_samples(index / fps), frame)) for index, frame in enumerate(frames)]


def looped(frames, count):
    there_and_back = frames + frames[-2:0:-1]
    return [there_and_back[index % len(there_and_back)] for index in range(count)]


def room(size=VGA):
    blocks = np.random.default_rng(0).integers(40, 200, (12, 16), np.uint8)
    return cv2.resize(blocks, size, interpolation=cv2.INTER_CUBIC)


def noisy(frame, level, seed=0):
    return np.clip(frame + np.random.default_rng(seed).normal(0, level, frame.shape), 0, 255).astype(np.uint8)


def placing(size, zoom=1.0, degrees=0.0, shift=0j):
    """Maps a point of a GRID frame into a picture of `size`."""
    axis = cmath.rect(zoom, math.radians(degrees))
    return Pose(complex(*size) / 2 + shift - axis * complex(*GRID) / 2, axis)


def pasted(frame, place, scene):
    origin, axis = place
    matrix = np.array([[axis.real, -axis.imag, origin.real], [axis.imag, axis.real, origin.imag]])
    return cv2.warpAffine(frame, matrix, scene.shape[::-1], scene.copy(), borderMode=cv2.BORDER_TRANSPARENT)


def outline(mouth, size=GRID):
    return np.array([complex(x * size[0], y * size[1]) for x, y in mouth.corners])


def error(mouth, reference, place=Pose(0, 1), size=GRID):  # noqa: B008
    """How far the worst corner is from where the untransformed clip puts it, in crop pixels."""
    assert mouth.crop is not None
    expected = place.at(outline(reference))
    return abs(outline(mouth, size) - expected).max() / abs(expected[1] - expected[0]) * MOUTH_SHAPE[1]


def centre_of_motion(mouths):
    """The row and column about which the crop changes."""
    weights = np.var([mouth.crop for mouth in mouths], axis=0) ** 2
    return [np.average(places, weights=weights) for places in np.indices(MOUTH_SHAPE)]


def test_a_template_recovers_a_known_pose_under_other_light():
    window, before = Window(0, 1, (24, 24)), Pose(300 + 200j, 160)
    place = Pose(16 - 20j, cmath.rect(0.97, 0.06))
    after = (pasted(room(), place, room()) * 0.5 + np.linspace(0, 80, VGA[0])).astype(np.uint8)
    pose, match = Template(window, window.cut(room(), before)).align(after, before, 20, 0.001)
    assert pose.origin == pytest.approx(place.at(before.origin), abs=0.1)
    assert pose.axis == pytest.approx(place.axis * before.axis, abs=0.3)
    assert match > 0.99


def test_fine_detail_is_averaged_rather_than_aliased():
    stripes = np.tile(np.uint8([0, 255]), (200, 100))
    patch = Window(0, 1, (10, 10), 4).cut(stripes, Pose(100 + 100j, 41))
    assert abs(patch - 127.5).max() < 15


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (40, 8192), (900, 33), (480, 640)])
def test_pictures_with_no_face_get_no_crop(shape):
    mouths = track([np.zeros(shape, np.uint8), room(shape[::-1]), noisy(np.full(shape, 99), 50)], fps=2)
    assert [(m.time, m.crop, m.quality, m.corners) for m in mouths] == [
        (time, None, 0, ()) for time in (0, 8000, 16000)
    ]


@pytest.mark.parametrize(
    ("scenes", "most_looks"),
    [
        ([noisy(room(), 3, seed) for seed in range(5)], 40),
        ([noisy(np.full(VGA[::-1], 12), 4, seed) for seed in range(5)], 40),
        ([np.roll(room(), 50 * step, axis=1) for step in range(7)], 260),
        ([room()] * 7 + [room() * 0] * 7, 300),
    ],
    ids=["still", "dark", "busy", "flashing"],
)
def test_a_minute_of_empty_room_is_seldom_searched(monkeypatch, scenes, most_looks):
    looks = []
    monkeypatch.setattr(face_search, "find_faces", lambda *look: looks.append(look) or [])
    track([scenes[index % len(scenes)] for index in range(1800)], fps=30)
    assert len(looks) <= most_looks


def test_every_talker_is_followed_with_the_lips_in_the_crop(talkers):
    assert len(talkers) == 14
    for frames in talkers:
        mouths = track(frames)
        assert all(m.crop.shape == MOUTH_SHAPE and m.crop.dtype == np.uint8 for m in mouths)
        assert all(0.75 < mouth.quality <= 1 for mouth in mouths)
        assert centre_of_motion(mouths) == pytest.approx([15.5, 19.5], abs=4)


def test_separate_acquisitions_of_a_face_agree(shared):
    rests = [
        np.mean([mouth.crop for mouth in track(frames_of(path)[:8])], axis=0).astype(np.float32)
        for _, path in listed(shared, "s1-train.tsv")[:10]
    ]
    window, centred = Window(0, 1, (20, 30)), Pose(19.5 + 12.5j, 30)
    usual = Template(window, window.cut(np.mean(rests, axis=0), centred))
    places = [usual.align(rest, centred, 10, 0.01)[0].origin for rest in rests]
    assert np.std(places) < 0.6


def test_the_crop_does_not_shake_in_a_noisy_picture(clip):
    centres = [outline(m).mean() for m in track([noisy(clip[0], 5, seed) for seed in range(30)])]
    assert np.std(np.diff(centres)) < 0.15


def test_the_crop_does_not_follow_the_lips(clip):
    mouth = track(clip[:1])[0]
    top = round(outline(mouth).imag.min()) + 12
    dropped = clip[0].copy()
    dropped[top + 6 :] = clip[0][top:-6]
    moved = track([clip[0]] * 20 + [dropped])[-1]
    assert error(moved, mouth) < 0.2
    assert abs(moved.crop.astype(int) - mouth.crop).mean() > 4


@pytest.mark.parametrize(
    ("size", "zoom", "degrees"),
    [
        (GRID, 1, 15),
        (GRID, 1, -15),
        (VGA, 0.5, 0),
        (VGA, 0.7, 15),
        ((1920, 1080), 3.75, 0),
        ((720, 1280), 2, -15),
    ],
)
def test_acquisition_is_the_same_at_any_tilt_and_size(talkers, size, zoom, degrees):
    place, scene = placing(size, zoom, degrees), room(size)
    for frames in talkers:
        assert error(track([pasted(frames[0], place, scene)])[0], track(frames[:1])[0], place, size) < 0.5


@pytest.mark.parametrize("fps", [15, 30, 60])
def test_a_moving_head_is_followed(clip, fps):
    times = np.arange(2 * fps) / fps
    frames = [clip[int(25 * time)] for time in times]
    places = [placing(VGA, 1 + 0.3 * np.sin(3 * t), 15 * np.sin(5 * t), 110 * np.sin(4.5 * t)) for t in times]
    scene = room()
    mouths = track([pasted(*pair, scene) for pair in zip(frames, places, strict=True)], fps)
    assert max(error(*each, VGA) for each in zip(mouths, track(frames, fps), places, strict=True)) < 1


@pytest.mark.parametrize("start", [0, 20])
@pytest.mark.parametrize("light", [0.15, np.clip(np.linspace(-0.6, 2, 360), 0.2, 1.3)], ids=["dim", "side"])
def test_other_light_neither_moves_the_crop_nor_is_hidden_in_it(clip, light, start):
    mouths = track(clip[:start] + [noisy(frame * light, 1.5, n) for n, frame in enumerate(clip[start:])])
    references = track(clip)
    assert max(map(error, mouths, references, strict=True)) < 1.5
    assert mouths[-1].crop.mean() < 0.85 * references[-1].crop.mean()


@pytest.mark.parametrize("blotches", [0, 0.25])
def test_the_first_picture_after_grey_ones_has_a_crop(clip, blotches):
    mouths = track([(110 + blotches * room(GRID)).astype(np.uint8)] * 3 + clip[:1])
    assert [mouth.crop is not None for mouth in mouths] == [False, False, False, True]


@pytest.mark.parametrize(("size", "zoom"), [((720, 576), 2), ((1280, 720), 2.5), ((480, 854), 1.3)])
def test_the_picture_may_change_size(clip, size, zoom):
    place = placing(size, zoom)
    mouths = track(clip[:10] + [pasted(frame, place, room(size)) for frame in clip[10:20]])
    assert all(error(*pair, place, size) < 1 for pair in zip(mouths[10:], track(clip[:20])[10:], strict=True))


@pytest.mark.parametrize("away", [10, 100, 500])
def test_a_face_that_leaves_is_lost_at_once_and_found_again(clip, away):
    here, there = placing(VGA, shift=-120), placing(VGA, 1.2, shift=130)
    before, after = ([pasted(frame, place, room()) for frame in clip[:8]] for place in (here, there))
    mouths = track(before + [room()] * away + after)
    assert all(mouth.crop is None and mouth.quality == 0 for mouth in mouths[8:-8])
    assert error(mouths[-1], track(clip[:8])[-1], there, VGA) < 1


def test_quality_falls_when_the_face_is_partly_hidden(clip):
    centre = outline(track(clip[:1])[0]).mean()
    x, y = round(centre.real), round(centre.imag)
    hidden = clip[0].copy()
    hidden[y - 60 : y - 20, x + 10 : x + 45] = 60
    clear, partly = track([clip[0], hidden])
    assert partly.quality < clear.quality - 0.1


def two_faces(left, right, left_zoom, right_zoom):
    scene = room((800, 400))
    for frame, zoom, shift in ((left, left_zoom, -200), (right, right_zoom, 200)):
        if frame is not None:
            scene = pasted(frame, placing((800, 400), zoom, shift=shift), scene)
    return scene


def sides(mouths):
    return "".join("-" if m.crop is None else "LR"[m.corners[0][0] > 0.5] for m in mouths)


def test_the_largest_face_is_acquired(clip):
    assert sides(track([two_faces(clip[0], clip[0], 0.85, 1.1)])) == "R"
    assert sides(track([two_faces(clip[0], clip[0], 1.1, 0.85)])) == "L"


def test_a_second_face_takes_over_only_once_the_first_has_gone(clip, talkers):
    first = [*looped(clip, 150), *[None] * 15, *clip[:15], *[None] * 60]
    second = [None] * 5 + looped(talkers[0], len(first) - 5)
    seen = sides(track([two_faces(*pair, 0.9, 1.1) for pair in zip(first, second, strict=True)]))
    assert seen[:180] == "L" * 150 + "-" * 15 + "L" * 15
    assert seen[-15:] == "R" * 15


def test_a_poster_gives_way_to_a_face_that_moves(clip, talkers):
    frames = [two_faces(talkers[0][0], frame, 1.1, 0.9) for frame in looped(clip, 200)]
    seen = sides(track(frames))
    assert seen[0] == "L"
    assert seen[-50:] == "R" * 50


def test_a_face_that_fades_into_the_background_is_let_go(clip):
    scene = room(GRID)
    fading = [cv2.addWeighted(clip[0], 1 - share, scene, share, 0) for share in np.linspace(0, 1, 300)]
    mouths = track(fading + [scene] * 150, fps=15)
    assert mouths[0].crop is not None
    assert mouths[-1].crop is None


def test_a_cut_to_another_talker_places_the_crop_afresh(clip, talkers):
    for frames in talkers:
        assert error(track(clip[:30] + frames[:60])[-1], track(frames[:60])[-1]) < 2.5


def test_the_crop_does_not_drift(clip):
    period = 2 * len(clip) - 2
    mouths = track(looped(clip, 40 * period), fps=15)
    assert max(map(error, mouths[-period:], mouths[2 * period :], strict=False)) < 0.7


def test_trackers_in_threads_give_the_same_crops(talkers):
    def crops(frames):
        return np.array([mouth.crop for mouth in track(frames[:10])])

    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(crops, talkers)), list(map(crops, talkers)))


def test_three_faces_are_followed_and_each_keeps_its_place(clip, talkers):
    tracker, faces = MouthTracker(), (clip, talkers[0], talkers[1])
    for index in range(50):
        row = [room(GRID) if place == 1 and index < 10 else f[index] for place, f in enumerate(faces)]
        mouths = tracker.track_all(Picture(to_samples(index / 25), np.hstack(row)), 3)
        thirds = [int(3 * mouth.corners[0][0]) for mouth in mouths]
        if index == 9:
            early = thirds
    assert sorted(early) == [0, 2]
    assert thirds == [*early, 1]


def test_a_face_cut_at_the_forehead_is_found(talkers):
    for frames in talkers:
        whole = track(frames[:1])[0]
        corners = outline(whole)
        top = round(corners.mean().imag - 1.4 * abs(corners[1] - corners[0]))
        cut = track([frame[top:] for frame in frames[:3]])[-1]
        assert error(cut, whole, Pose(-1j * top, 1), (GRID[0], GRID[1] - top)) < 3


def dressed(frame, corners):
    """With drawn glasses and a dark cap."""
    frame, centre, width = frame.copy(), corners.mean(), abs(corners[1] - corners[0]) / 0.43

    def at(x, y):
        return round(centre.real + x * width), round(centre.imag + y * width)

    for side in (-1, 1):
        cv2.rectangle(frame, at(0.04 * side, -0.5), at(0.31 * side, -0.34), 30, 2)
    cv2.line(frame, at(-0.04, -0.45), at(0.04, -0.45), 30, 2)
    return cv2.rectangle(frame, at(-0.5, -1.1), at(0.5, -0.6), 35, -1)


def turned(frame, corners, degrees):
    """As if the face were painted on a cylinder that turns."""
    middle, radius = corners.mean().real, abs(corners[1] - corners[0]) / 0.43 * 0.5
    rows, columns = np.indices(frame.shape, np.float32)
    across = (columns - middle) / radius
    angles = (np.arcsin(across.clip(-1, 1)) - math.radians(degrees)).clip(-np.pi / 2, np.pi / 2)
    source = np.where(abs(across) < 1, middle + radius * np.sin(angles), columns)
    return cv2.remap(frame, source.astype(np.float32), rows, cv2.INTER_LINEAR)


def test_most_faces_are_found_behind_glasses_and_a_cap(talkers):
    found = 0
    for frames in talkers:
        plain = track(frames[:1])[0]
        mouth = track([dressed(frame, outline(plain)) for frame in frames[:10]])[-1]
        found += mouth.crop is not None and error(mouth, plain) < 5
    assert found >= 11


def test_a_face_is_held_through_a_turn(talkers):
    held = 0
    for frames in talkers:
        corners = outline(track(frames[:1])[0])
        mouths = track([turned(frames[0], corners, min(30, 2 * index)) for index in range(40)])
        moved = (outline(mouths[-1]).mean() - corners.mean()).real if mouths[-1].corners else 0
        width = abs(corners[1] - corners[0]) / 0.43
        held += all(m.crop is not None for m in mouths) and abs(moved / width - 0.25) < 0.08
    assert held >= 13
