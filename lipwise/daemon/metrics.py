"""Prometheus metrics at /metrics, and a health check at /health."""

import time
from collections.abc import Iterator
from http import HTTPStatus
from typing import get_args

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector, CollectorRegistry

from lipwise.daemon.service import Service
from lipwise.daemon.transport.web import NOT_FOUND, Response
from lipwise.events import Reason, Rejected, Result
from lipwise.media.stream import Seconds

_LATENCIES = (0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.6, 0.8, 1.0, 1.5, 2.5, 5.0)


class Metrics(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service
        self._measured = time.monotonic(), time.process_time()
        self._cpu_share = 0.0
        self._registry = registry = CollectorRegistry()
        self._latency = Histogram(
            "lipwise_latency_seconds",
            "From the end of speech to its final event.",
            buckets=_LATENCIES,
            registry=registry,
        )
        self._results = Counter(
            "lipwise_results", "Finished utterances.", ["type", "reason"], registry=registry
        )
        ProcessCollector(registry=registry)
        registry.register(self)
        for kind, reason in [("final", ""), *(("rejected", reason) for reason in get_args(Reason))]:
            self._results.labels(kind, reason)
        service.on_result = self._count

    def _count(self, result: Result, latency: Seconds) -> None:
        if isinstance(result, Rejected):
            self._results.labels(result.topic, result.reason).inc()
        else:
            self._results.labels(result.topic, "").inc()
            self._latency.observe(latency)

    def collect(self) -> Iterator[Metric]:
        status = self._service.status()
        now, cpu = time.monotonic(), time.process_time()
        if now - self._measured[0] >= 1:
            self._cpu_share = (cpu - self._measured[1]) / (now - self._measured[0])
            self._measured = now, cpu
        for name, meaning, value in (
            ("healthy", "1 while the health check passes.", not self._service.ailment()),
            ("paused", "1 while paused, wholly or but for priority commands.", self._service.mode != "ready"),
            ("streams", "How many are open.", len(self._service.sessions)),
            ("microphone_silent", "1 while it gives only zeros.", status.microphone == "muted"),
            ("cpu_share", "Share of one core used since the last scrape.", self._cpu_share),
            ("face_seen", "1 while a face is followed.", status.face),
            ("audio_weight", "1 for ears only, 0 for lips only.", status.audio_weight),
        ):
            yield GaugeMetricFamily(f"lipwise_{name}", meaning, float(value))
        if recordings := self._service.recordings:
            yield GaugeMetricFamily("lipwise_recording", "0 once it has stopped.", not recordings.problem)
        if status.camera_delay is not None:
            yield GaugeMetricFamily("lipwise_camera_delay_seconds", "Behind the sound.", status.camera_delay)
        devices = GaugeMetricFamily("lipwise_device_up", "1 while a device in use works.", labels=["device"])
        for device, state in (("microphone", status.microphone), ("camera", status.camera)):
            if state != "off":
                devices.add_metric([device], state in ("ok", "muted"))
        yield devices
        drops = CounterMetricFamily("lipwise_drops", "Blocks of sound and pictures lost.", labels=["at"])
        for place, count in status.drops.items():
            drops.add_metric([place], count)
        yield drops

    def site(self, path: str, body: bytes | None) -> Response:
        if path == "/metrics":
            return Response(generate_latest(self._registry), kind=CONTENT_TYPE_PLAIN_0_0_4)
        if path == "/health":
            ailment = self._service.ailment()
            return Response(f"{ailment}\n", HTTPStatus.SERVICE_UNAVAILABLE) if ailment else Response("ok\n")
        return NOT_FOUND
