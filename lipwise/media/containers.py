"""Opens bytes as a media container, by their content alone, and says why where it cannot."""

import io
from typing import Any, BinaryIO, cast

import av
from av.container import InputContainer

from lipwise.errors import LipwiseError

LARGEST_PIPED_MP4 = 512 << 20
_READ_SIZE = 1 << 16
_OPTIONS = {"protocol_whitelist": "none"}
"""No protocol has this name, so a playlist can open nothing: no other file and no address."""
_WAV_OPTIONS = {**_OPTIONS, "max_size": "16384", "max_probe_packets": "1"}
"""Each packet has a fixed cost, but the first is searched for a hidden codec at a cost by its size."""
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
"""Without this, av 18 refuses a file whose tags are not UTF-8. Later ones take it unasked."""
_TS_PACKET = 188
_PLAYLISTS = (b"#EXTM3U", b"ffconcat", b"[playlist]", b"v=0")
_UNSET_SIZES = range(0x7FFF0000, 0x80010000)
"""What recorders that cannot seek back put in a WAV header, besides all ones."""


class MediaBytes:
    """What FFmpeg sees of a file or a pipe. It has no name, which could pass for a URL or a pattern."""

    def __init__(self, file: BinaryIO) -> None:
        self._can_seek = file.seekable() and file.tell() == 0
        self._head = self._tail = self._unread = _read_up_to(file, _READ_SIZE)
        if not self._can_seek and _index_comes_last(self._head):
            whole = self._head + _read_up_to(file, LARGEST_PIPED_MP4)
            if file.read(1):
                raise LipwiseError(
                    f"a piped MP4 or MOV is limited to {LARGEST_PIPED_MP4 >> 20} MB; give its path"
                )
            file, self._can_seek = io.BytesIO(whole), True
        self._file = file
        self._size = len(self._head)
        if self._can_seek:
            self._size, self._unread = file.seek(0, io.SEEK_END), b""
            file.seek(0)

    def open(self) -> InputContainer:
        if not self._head:
            raise LipwiseError("the file is empty")
        if self._head.removeprefix(b"\xef\xbb\xbf").startswith(_PLAYLISTS):
            raise LipwiseError("a playlist, not a recording; give the files that it lists")
        form, options = ("wav", _WAV_OPTIONS) if self._head[8:12] == b"WAVE" else (None, _OPTIONS)
        try:
            opened = av.open(self, "r", form, container_options=options, buffer_size=_READ_SIZE, **_ANY_TAGS)
        except av.FFmpegError as error:
            raise LipwiseError(self._why_unreadable()) from error
        return cast("InputContainer", opened)

    def _why_unreadable(self) -> str:
        if self._head[4:8] == b"ftyp":
            return "an MP4 or MOV whose index is missing or damaged; it was probably cut short"
        if self._head[8:12] == b"WAVE":
            return "a WAV file whose header is damaged or cut short"
        return "not an audio or video file, or a damaged one"

    def is_cut_short(self) -> bool:
        """Once all is read: whether it stopped early, for the formats where FFmpeg does not tell."""
        if self._head.startswith(b"OggS"):
            return not self._ends_with_last_ogg_page()
        if self._head[: 3 * _TS_PACKET : _TS_PACKET] == b"GGG":
            return self._size % _TS_PACKET != 0
        declared = int.from_bytes(self._head[4:8], "little")
        is_set = declared != 0xFFFFFFFF and declared not in _UNSET_SIZES
        return self._head.startswith(b"RIFF") and is_set and self._size < declared

    def _ends_with_last_ogg_page(self) -> bool:
        if self._can_seek:
            self._file.seek(max(0, self._size - _READ_SIZE))
            self._tail = self._file.read()
        page = self._tail[self._tail.rfind(b"OggS\0") :]
        if len(page) < 27 or not page[5] & 4:  # RFC 3533: the end-of-stream flag, then the segment table.
            return False
        return len(page) >= 27 + page[26] + sum(page[27 : 27 + page[26]])

    def read(self, size: int) -> bytes:
        if self._unread:
            data, self._unread = self._unread[:size], self._unread[size:]
            return data
        data = self._file.read(size)
        if not self._can_seek:
            self._size += len(data)
            self._tail = (self._tail + data)[-_READ_SIZE:]
        return data

    def seekable(self) -> bool:
        return self._can_seek

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        try:
            return self._file.seek(offset, whence)
        except OSError, ValueError, OverflowError:
            return -1  # A damaged index points anywhere, and FFmpeg can often go on without it.

    def tell(self) -> int:
        return self._file.tell()


def _read_up_to(file: BinaryIO, size: int) -> bytes:
    data = bytearray()
    while len(data) < size and (more := file.read(min(size - len(data), _READ_SIZE))):
        data += more
    return bytes(data)


def _index_comes_last(head: bytes) -> bool:
    """Most MP4 files are written so, and cannot be decoded without seeking back."""
    return head[4:8] == b"ftyp" and b"moov" not in head[:1024]
