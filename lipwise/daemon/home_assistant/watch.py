"""Keeps the service's grammar in step with the house, and with the user's own sentences."""

import logging
import time

from msgspec.structs import replace

from lipwise.config import Config, Endpoints
from lipwise.core.engine import Engine
from lipwise.daemon.grammar_watch import GrammarWatch
from lipwise.daemon.home_assistant.client import Refused, Server, Unreachable
from lipwise.daemon.home_assistant.house import House
from lipwise.daemon.home_assistant.sentences import UNEXPOSED, Sentences
from lipwise.daemon.service import Service
from lipwise.errors import LipwiseError
from lipwise.grammar.expansions import Rules
from lipwise.grammar.language import Grammar, compile_rules
from lipwise.media.stream import Seconds
from lipwise.models.units import WordUnits

log = logging.getLogger(__name__)

NAME = "home-assistant"
EXTENDABLE: Seconds = 0.4
"""Half of a house's sentences could go on, as with "percent", and the usual wait would make them all slow."""
_BETWEEN_VISITS: Seconds = 1.0


def for_a_house(config: Config) -> Config:
    """An `extendable` that was changed is kept."""
    if config.endpoints.extendable != Endpoints().extendable:
        return config
    return replace(config, endpoints=replace(config.endpoints, extendable=EXTENDABLE))


def with_house(engine: Engine, house: House, own: Grammar | None) -> tuple[Engine, list[str]]:
    """Also gives what was skipped. Where a sentence of `own` is also the house's, its meaning wins."""
    if isinstance(units := engine.model.units, WordUnits):
        raise LipwiseError("--home-assistant needs a model that can say any name, not one of whole words")
    sentences = Sentences(house, units.own_entries)
    named, public = own.rules if own else ({}, [])
    grammar = compile_rules(
        Rules(named, [*public, *sentences.rules, *sentences.decoys]), own.files if own else ()
    )
    grammar.name = NAME
    return engine.with_grammar(grammar), sentences.skipped


class HouseWatch(GrammarWatch):
    """Reads the house at once. One chore then listens to Home Assistant, and another compiles.

    A grammar that is set from outside, as by `lipwise ctl`, takes the place of the user's own sentences.
    """

    def __init__(self, service: Service, server: Server) -> None:
        self._server, self._house = server, House()
        self._skipped: list[str] = []
        self._own: Grammar | None = None
        self._compiled: Grammar | None = None
        self._tried: House | None = None
        self._is_lost = self._is_refused = False
        try:
            with server.visit() as visit:
                self._take(visit.house())
        except Unreachable as error:  # After a power cut, either may be up first.
            self._lose(service, error)
        service.decoy_intent, engine = UNEXPOSED, service.engine
        service.engine = self._with_house(engine, engine.grammar if engine.config.grammar else None)
        super().__init__(service, self._read_own_again)
        service.chores.append((_BETWEEN_VISITS, self._visit))

    def poll(self) -> None:
        super().poll()
        old = self._service.engine
        is_ours = old.grammar is self._compiled
        if not self._changed and not (is_ours and self._tried is self._house):
            try:
                new = self._with_house(old, self._own if is_ours else old.grammar)
            except LipwiseError as error:
                self._compiled = old.grammar
                raise LipwiseError(f"the grammar stays as it was: {error}") from None
            if self._service.engine is old:
                self._service.engine = new
                self._follow(new, self._stamps)
                log.info("the grammar is up to date with the house")

    def _read_own_again(self, engine: Engine) -> Engine:
        own = self._own if engine.grammar is self._compiled else engine.grammar
        return self._with_house(engine, own and engine.read_grammar(own.files[0]).grammar)

    def _with_house(self, engine: Engine, own: Grammar | None) -> Engine:
        self._tried = self._house
        engine, skipped = with_house(engine, self._tried, own)
        for line in skipped:
            if line not in self._skipped:
                log.warning("skipped %s", "".join(filter(str.isprintable, line)))
        self._own, self._compiled, self._skipped = own, engine.grammar, skipped
        return engine

    def _visit(self) -> None:
        if self._is_refused:
            return
        try:
            with self._server.visit() as visit:
                if visit.has_started or not self._house.entities:
                    self._take(visit.house())
                visit.wait_for_change()
        except Unreachable as error:
            self._lose(self._service, error)
            time.sleep(_BETWEEN_VISITS)
        except Refused:
            self._is_refused = True
            raise

    def _take(self, house: House) -> None:
        if self._is_lost:
            log.info("reached Home Assistant")
        if house != self._house:
            log.info("exposed entities: %d; sentence triggers: %d", len(house.entities), len(house.triggers))
            self._house = house
        self._is_lost = False

    def _lose(self, service: Service, error: Unreachable) -> None:
        if not self._is_lost:
            service.report(f"{error}; trying again, and keeping the grammar until then")
        self._is_lost = True
