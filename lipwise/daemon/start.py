"""A service as the settings describe it: with its publisher, control socket, metrics and recording."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from lipwise.config import Config
from lipwise.core.engine import Engine
from lipwise.daemon.grammar_watch import GrammarWatch
from lipwise.daemon.service import Service
from lipwise.daemon.transport import control
from lipwise.daemon.transport.keys import keys_from
from lipwise.daemon.transport.publisher import Publisher

log = logging.getLogger(__name__)


@contextmanager
def configured(config: Config, *, publish: bool = True, watch: bool = True) -> Iterator[Service]:
    """With `watch`, its grammar follows the files that it was read from."""
    with ExitStack() as stack:
        keys, recordings = keys_from(config), None
        publisher = stack.enter_context(Publisher(config.publish, keys)) if publish else None
        engine = Engine.load(config)
        if config.record:
            from lipwise.daemon.recording import Recordings  # Only files need FFmpeg, which takes 20 MB.

            recordings = stack.enter_context(Recordings(Path(config.record), config.record_megabytes * 10**6))
        service = Service(engine, publisher, recordings)
        if watch:
            GrammarWatch(service)
        stack.enter_context(control.serving(service, config.control, keys))
        if config.metrics:
            from lipwise.daemon import metrics
            from lipwise.daemon.transport import web

            url = stack.enter_context(web.serving(metrics.Metrics(service).site, config.metrics))
            log.info("metrics are at %s/metrics", url)
        yield service
