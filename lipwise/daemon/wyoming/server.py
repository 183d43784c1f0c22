"""`lipwise serve --wyoming`: speech to text and wake words, on a thread for each connection."""

import io
import logging
import selectors
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, BinaryIO
from urllib.parse import urlsplit

import msgspec
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.event import Event, read_event, write_event
from wyoming.info import AsrModel, AsrProgram, Attribution, Describe, Info, WakeModel, WakeProgram
from wyoming.ping import Ping, Pong
from wyoming.wake import Detect, NotDetected

from lipwise.daemon.service import Service
from lipwise.daemon.wyoming.discovery import announcing
from lipwise.daemon.wyoming.request import Chunk, Layout, Request
from lipwise.daemon.wyoming.wake import Handovers, WakeRequest, wake_words
from lipwise.errors import LipwiseError
from lipwise.media.stream import Seconds

log = logging.getLogger(__name__)

MOST_CONNECTIONS = 128
LARGEST_JSON = 1 << 20
LARGEST_PAYLOAD = 16 << 20
READ_PATIENCE: Seconds = 60.0
WRITE_PATIENCE: Seconds = 0.5


class _Header(msgspec.Struct):
    """The `wyoming` package would read whatever length a header names, so it is checked first."""

    type: str
    data_length: Annotated[int, msgspec.Meta(ge=0, le=LARGEST_JSON)] | None = None
    payload_length: Annotated[int, msgspec.Meta(ge=0, le=LARGEST_PAYLOAD)] | None = None


@contextmanager
def serving(service: Service, uri: str, language: str) -> Iterator[str]:
    """Listens at once, and gives the URI. Connections are taken while the service runs."""
    with _listening(uri) as (listener, bound_uri):
        service.tasks.append(
            lambda: _accept(service, listener, _info(language, wake_words(service.engine.config)))
        )
        yield bound_uri


@contextmanager
def _listening(uri: str) -> Iterator[tuple[socket.socket, str]]:
    with ExitStack() as stack:
        try:
            parts = urlsplit(uri)
            if parts.scheme == "tcp" and parts.hostname and parts.port is not None:
                family = socket.AF_INET6 if ":" in parts.hostname else socket.AF_INET
                listener = stack.enter_context(
                    socket.create_server((parts.hostname, parts.port), family=family)
                )
                uri = f"tcp://{parts.netloc.rpartition(':')[0]}:{listener.getsockname()[1]}"
            elif (
                parts.scheme == "unix" and hasattr(socket, "AF_UNIX") and (path := parts.netloc + parts.path)
            ):
                listener = stack.enter_context(_on_file(Path(path)))
            else:
                raise ValueError
        except ValueError:
            raise LipwiseError(
                f"{uri!r} is no Wyoming URI; write it like tcp://127.0.0.1:10300 or unix:///a/path"
            ) from None
        except OSError as error:
            reason = str(error.strerror or error).partition(" (while")[0]
            raise LipwiseError(f"cannot listen on {uri}: {reason}") from None
        yield listener, uri


@contextmanager
def _on_file(file: Path) -> Iterator[socket.socket]:
    """Only a socket that nobody listens on any more is replaced."""
    with socket.socket(socket.AF_UNIX) as probe:
        if file.is_socket() and probe.connect_ex(str(file)):
            file.unlink()
    with socket.create_server(str(file), family=socket.AF_UNIX) as listener:
        try:
            yield listener
        finally:
            file.unlink(missing_ok=True)


def _info(language: str, phrases: dict[str, str]) -> Event:
    about: dict[str, Any] = {
        "name": "Lipwise",
        "description": "Voice commands that keep working when the room is loud",
        "attribution": Attribution(name="Lipwise", url=""),
        "installed": True,
        "version": version("lipwise"),
    }
    # The models are trained on noisy sound, not on what a noise filter or a gain control makes of it.
    program = AsrProgram(
        **about,
        models=[AsrModel(**about, languages=[language])],
        requires_external_vad=False,
        prefers_auto_gain_enabled=False,
        prefers_noise_reduction_enabled=False,
    )
    words = [
        WakeModel(name, about["attribution"], True, phrase, about["version"], [language], phrase)
        for name, phrase in phrases.items()
    ]
    return Info(asr=[program], wake=[WakeProgram(**about, models=words)] if words else []).event()


def _accept(service: Service, listener: socket.socket, info: Event) -> None:
    threads: dict[threading.Thread, socket.socket] = {}
    handovers = Handovers()
    listener.setblocking(False)
    with announcing(listener), selectors.DefaultSelector() as selector:
        selector.register(listener, selectors.EVENT_READ)
        while not service.stopping:
            if not selector.select(0.1):
                continue
            try:
                channel, peer = listener.accept()
            except OSError:
                continue
            threads = {thread: its for thread, its in threads.items() if thread.is_alive()}
            source = f"wyoming {peer[0]}" if peer else "wyoming"
            connection = _Connection(service, channel, source, info, handovers)
            thread = threading.Thread(target=connection.run, name="wyoming")
            try:
                if len(threads) >= MOST_CONNECTIONS:
                    raise RuntimeError(f"{MOST_CONNECTIONS} are open")
                thread.start()
                threads[thread] = channel
            except (RuntimeError, MemoryError) as error:
                service.report(f"refused a connection: {str(error) or 'out of memory'}", source)
                channel.close()
    for channel in threads.values():
        with suppress(OSError):
            channel.shutdown(socket.SHUT_RD)
    for thread in threads:
        thread.join()


class _Connection:
    """Each request gets exactly one transcript: at its first command, at its time limit, or at its end.

    After `detect`, and until `transcribe`, requests are for wake words.
    """

    def __init__(
        self, service: Service, channel: socket.socket, source: str, info: Event, handovers: Handovers
    ) -> None:
        self._service, self._channel, self._source, self._info = service, channel, source, info
        self._handovers = handovers
        self._request: Request | WakeRequest | None = None
        self._wake_names: list[object] | None = None
        self._is_first_chunk = True
        self._answered = False
        """The rest of the request is skipped."""

    def run(self) -> None:
        with self._channel, self._channel.makefile("rb") as reader, suppress(OSError):
            self._channel.settimeout(READ_PATIENCE)
            try:
                while not self._service.stopping and (event := _read(reader)):
                    self._handle(event)
            except (LipwiseError, MemoryError) as error:
                self._service.report(str(error) or "out of memory", self._source)
            finally:
                if self._request:
                    self._answer(cut=True)

    def _handle(self, event: Event) -> None:
        if Describe.is_type(event.type):
            self._write(self._info)
        elif Ping.is_type(event.type):
            text = event.data.get("text")
            self._write(Pong(text if isinstance(text, str) and text.isprintable() else None).event())
        elif Detect.is_type(event.type) or Transcribe.is_type(event.type):
            self._choose(event)
        elif AudioStart.is_type(event.type):
            self._close_request(cut=True)
            self._answered = False
            self._hear(None)
        elif AudioChunk.is_type(event.type) and not self._answered:
            self._hear(event)
        elif AudioStop.is_type(event.type):
            if not self._answered:
                self._answer(cut=False)
            self._answered = False

    def _choose(self, event: Event) -> None:
        names = event.data.get("names")
        wanted = (names if isinstance(names, list) else []) if Detect.is_type(event.type) else None
        if wanted != self._wake_names:
            self._close_request(cut=True)
            self._wake_names, self._answered = wanted, False

    def _open(self) -> Request | WakeRequest:
        self._is_first_chunk = True
        if self._wake_names is None:
            return Request(self._service, self._source)
        if not self._service.engine.vocabulary.wake:
            raise LipwiseError("it is for a wake word, and no --wake-phrase is set")
        return WakeRequest(self._service, self._source, self._wake_names, self._handovers)

    def _hear(self, event: Event | None) -> None:
        is_over = True
        with self._recognising():
            request = self._request = self._request or self._open()
            if event:
                self._add(request, event)
            is_over = request.is_over
        self._send_detections(self._request)
        if is_over:
            self._answer(cut=True)

    def _add(self, request: Request | WakeRequest, event: Event) -> None:
        chunk = Chunk(msgspec.convert(event.data, Layout, strict=False), event.payload or b"")
        if isinstance(request, WakeRequest):
            timestamp = event.data.get("timestamp")
            return request.add(*chunk, timestamp if isinstance(timestamp, int) else 0)
        earlier = self._handovers.take(self._source, chunk) if self._is_first_chunk else []
        self._is_first_chunk = False
        for part in (*earlier, chunk):
            request.add(*part)

    def _send_detections(self, request: Request | WakeRequest | None) -> None:
        while isinstance(request, WakeRequest) and request.detections:
            self._write(request.detections.pop(0).event())

    def _answer(self, cut: bool) -> None:
        self._answered = True
        self._send_detections(request := self._close_request(cut))
        if isinstance(request, WakeRequest) and request.has_detected:
            return
        text = "" if request is None or isinstance(request, WakeRequest) else request.command
        self._write((Transcript(text=text) if self._wake_names is None else NotDetected()).event())

    def _close_request(self, cut: bool) -> Request | WakeRequest | None:
        request, self._request = self._request, None
        if request:
            with self._recognising():
                request.close(cut)
        return request

    @contextmanager
    def _recognising(self) -> Iterator[None]:
        try:
            yield
        except (LipwiseError, msgspec.ValidationError, UnicodeError) as error:
            self._service.report(f"cannot use the sound: {error!s:.200}", self._source)
        except Exception:
            log.exception("recognition failed on %s", self._source)

    def _write(self, event: Event) -> None:
        """A client that leaves its answers unread until they fill the network's buffers is dropped."""
        message = io.BytesIO()
        write_event(event, message)
        self._channel.settimeout(WRITE_PATIENCE)
        self._channel.sendall(message.getvalue())
        self._channel.settimeout(READ_PATIENCE)


def _read(reader: BinaryIO) -> Event | None:
    """None once the client has left."""
    if not (line := reader.readline(LARGEST_JSON)):
        return None
    try:
        header = msgspec.json.decode(line, type=_Header)
        length = (header.data_length or 0) + (header.payload_length or 0)
        if len(rest := reader.read(length)) < length:
            return None
        event = read_event(io.BytesIO(line + rest))
        if not (event and isinstance(event.data, dict)):
            raise ValueError("its data is no JSON object")
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise LipwiseError(f"not a Wyoming event: {error!s:.200}") from None
    return event
