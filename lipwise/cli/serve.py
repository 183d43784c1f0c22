"""`lipwise serve`: recognition for Home Assistant and for remote devices."""

import argparse
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from lipwise.cli.options import add_channel_option, add_recognition_options, changed_settings, config_from
from lipwise.cli.run import add_service_options
from lipwise.config import DEFAULT_PUBLISH, Config
from lipwise.daemon.signals import Ending, ending_on_signals
from lipwise.errors import LipwiseError

if TYPE_CHECKING:
    from lipwise.daemon.service import Service

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--wyoming", metavar="URI", help="serve Home Assistant there, such as tcp://127.0.0.1:10300")
    add("--home-assistant", metavar="URL", help="hear what that house can do; its token is $LIPWISE_HA_TOKEN")
    add(
        "--language", default="en", metavar="CODE", help="what to tell it that the model speaks (default: en)"
    )
    add("--ingest", metavar="ADDR", help="take `lipwise send` there, such as tcp://127.0.0.1:5560")
    add("--max-streams", type=int, default=200, metavar="N", help="how many may send at once (default: 200)")
    add_service_options(parser)
    add_channel_option(parser)
    add_recognition_options(parser)


def run(args: argparse.Namespace) -> int:
    with ending_on_signals() as ending:
        config = config_from(args)
        if not (args.wyoming or args.ingest):
            raise LipwiseError("name what to serve: --wyoming URI, --ingest ADDR, or both")
        if args.wyoming and (config.streams == "video" or "lips" in config.require):
            raise LipwiseError(
                "Wyoming carries no pictures, so --require lips and --streams video cannot work"
            )
        devices = ["microphone", "camera", "capture", *([] if args.wyoming else ["channel"])]
        if unusable := changed_settings(config, devices):
            raise LipwiseError(
                f"a server opens no device, so {unusable} cannot apply; set that on the device"
            )
        if args.max_streams < 1:
            raise LipwiseError("--max-streams must be at least 1")
        _serve(config, args, ending)
    return 0


@contextmanager
def _service(config: Config, house_url: str | None, publish: bool) -> Iterator[Service]:
    from lipwise.daemon.start import configured

    if house_url is None:
        with configured(config, publish=publish) as service:
            yield service
        return
    try:
        from lipwise.daemon.home_assistant.client import Server
        from lipwise.daemon.home_assistant.watch import HouseWatch, for_a_house
    except ImportError as error:
        raise LipwiseError(f"--home-assistant needs the extra lipwise[home-assistant]: {error}") from None
    server = Server.at(house_url)
    with configured(for_a_house(config), publish=publish, watch=False) as service:
        HouseWatch(service, server)
        yield service


def _serve(config: Config, args: argparse.Namespace, ending: Ending) -> None:
    from lipwise.core.recognizer import warm_up
    from lipwise.daemon.ingest import server as ingest
    from lipwise.daemon.transport.keys import keys_from
    from lipwise.daemon.wyoming import server as wyoming

    publish = bool(args.ingest or args.publish or config.publish != DEFAULT_PUBLISH)
    with _service(config, args.home_assistant, publish) as service, ExitStack() as stack:
        places = [f"publishing on {service.publisher.address}"] if service.publisher else []
        if args.ingest:
            taking = ingest.serving(service, args.ingest, keys_from(config), args.max_streams)
            places.append(f"taking streams on {stack.enter_context(taking)}")
        if args.wyoming:
            uri = stack.enter_context(wyoming.serving(service, args.wyoming, args.language))
            places.append(f"serving Wyoming, which has no authentication, on {uri}")
        warm_up(service.engine)
        ending.action = service.stop
        log.info("ready; %s", "; ".join(places))
        service.run()
