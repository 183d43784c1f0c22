"""The rules of a house's grammar: each sentence that it can obey, with Assist's intent and slots."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from importlib.resources import files

import yaml
from hassil.expression import ListReference, Sequence
from hassil.intents import IntentData, Intents, RangeSlotList, TextSlotList
from hassil.parse_expression import parse_sentence
from hassil.parser import ParseError
from home_assistant_intents import get_speech_to_phrase_intents

from lipwise.daemon.home_assistant.abilities import domains_of, is_able
from lipwise.daemon.home_assistant.house import Entity, House, Names
from lipwise.daemon.home_assistant.templates import MOST_WORDINGS, Templates, TooManyWordings
from lipwise.grammar.expansions import (
    NULL,
    VOID,
    Choice,
    Expansion,
    GrammarError,
    Number,
    Series,
    Tagged,
    Written,
)
from lipwise.grammar.phrases import Phrases
from lipwise.lexicon.pronunciations import Pronunciation, pronounce

TRIGGER = "trigger"
"""The intent of a sentence trigger. The slot of the same name holds its template."""
UNEXPOSED = "not exposed"
"""The intent of a decoy: a command for an entity that Assist may not touch. It is heard only to be rejected,
since it would otherwise be taken for the nearest command that is offered."""

Rule = tuple[str | None, Expansion]


@cache
def _english() -> Intents:
    """The short list that Home Assistant keeps for recognisers like this one, and our changes to it."""
    short = get_speech_to_phrase_intents("en")
    assert short
    changes = yaml.safe_load(files(__package__).joinpath("everyday.yaml").read_text())
    short["expansion_rules"] |= changes["expansion_rules"]
    for block in (block for intent in short["intents"].values() for block in intent["data"]):
        block["sentences"] = [text for text in block["sentences"] if text not in changes["left_out"]]
    for intent, blocks in changes["added"].items():
        short["intents"].setdefault(intent, {"data": []})["data"] += blocks
    return Intents.from_dict(short)


class Sentences:
    def __init__(self, house: House, own_entries: Mapping[str, list[Pronunciation]]) -> None:
        self.skipped: list[str] = []
        """What cannot be offered, each with why."""
        self._own_entries, self._phrases = own_entries, Phrases()
        self._said = cache(self._say)
        # The compiler writes a list out only once for each way to go on, if it is given the same object.
        self._named, self._values = cache(self._name_list), cache(self._value_list)
        self._templates = Templates(_english().expansion_rules, self._said)
        self.rules: list[Rule] = [rule for trigger in house.triggers for rule in self._trigger(trigger)]
        """One for each template."""
        blocks = [(intent.name, block) for intent in _english().intents.values() for block in intent.data]
        for intent, block in blocks:
            self.rules += [(intent, part) for part in self._block(intent, block, house.entities)]
        named, decoys = len(self.skipped), _unlike(house.unexposed, house.entities)
        self.decoys: list[Rule] = [
            (UNEXPOSED, part)
            for intent, block in blocks
            if "domain" in block.requires_context
            for part in self._block(intent, block, decoys)
        ]
        """They go after all other rules, so that a sentence that is also offered keeps its meaning."""
        del self.skipped[named:]

    def _say(self, text: str) -> Expansion:
        part = self._phrases.name(text)
        strange = {word for word in _words_in(part) if not (word.isascii() and word.isalpha())}
        if part is not NULL and len(pronounce(strange, self._own_entries) if strange else ()) == len(strange):
            return part
        self.skipped.append(f"{text!r}: it cannot be sounded out; give it an alias or a pronunciation")
        return VOID

    def _trigger(self, template: str) -> Iterator[Rule]:
        wildcards = []

        def slot(reference: ListReference) -> Expansion:
            if bounds := reference.get_inline_range():
                return Tagged(self._phrases.phrase("{}..{},{}".format(*bounds)), reference.slot_name)
            wildcards.append(reference.list_name)
            return VOID

        why = "it cannot be said"
        try:
            part = Templates({}, self._said).expansion(parse_sentence(template).expression, slot)
        except TooManyWordings:
            part, why = VOID, f"one of its brackets has over {MOST_WORDINGS:,} wordings"
        except (ParseError, GrammarError, RecursionError) as error:
            part, why = VOID, str(error)
        if wildcards:
            why = f"{{{wildcards[0]}}} stands for any words; list those that you use in a --grammar"
        if part is VOID or wildcards:
            self.skipped.append(f"{'' if part is VOID else 'part of '}the trigger {template!r}: {why}")
        if part is not VOID:
            yield TRIGGER, Tagged(part, TRIGGER, template, is_name=True)

    def _block(self, intent: str, block: IntentData, things: Collection[Entity]) -> Iterator[Expansion]:
        domains = block.requires_context.get("domain") or block.slots.get("domain") or domains_of(intent)
        domains = [domains] if isinstance(domains, str) else domains
        fixed = {slot: str(value) for slot, value in block.slots.items()}
        if "area" in block.requires_context:  # "The lights" are not "all the lights".
            fixed["here"] = "true"
        tags = [Tagged(NULL, slot, value) for slot, value in fixed.items()]
        for sentence in block.sentences:
            used = Sequence([sentence.expression]).list_references(_english().expansion_rules)
            slots = {reference.slot_name for reference in used}
            able = [e for e in things if e.domain in domains and is_able(e, intent, slots)]
            parts = [
                self._templates.expansion(sentence.expression, partial(self._list, entities, slots))
                for entities in (_by_area(able, slots) if able or not domains else ())
            ]
            if options := tuple(part for part in parts if part is not VOID):
                yield Series((*tags, Choice(options)))

    def _list(self, entities: list[Entity], slots: set[str], reference: ListReference) -> Expansion:
        name, slot = reference.list_name, reference.slot_name
        if name == "name":
            # Nobody asks for the kitchen lamp in the kitchen.
            found = [e.names for e in entities if "area" not in slots or not _names_its_area(e)]
            return self._named(slot, tuple(dict.fromkeys(found)))
        if name in ("area", "floor"):
            return self._named(slot, tuple(dict.fromkeys(getattr(entity, name) for entity in entities)))
        if slot == "device_class":
            return self._values(name, slot, frozenset(entity.device_class for entity in entities))
        if name == "temperature" and (limits := [t for e in entities for t in e.temperatures or ()]):
            return self._values(name, slot, None, (min(limits), max(limits)))
        return self._values(name, slot)

    def _name_list(self, slot: str, things: tuple[Names, ...]) -> Expansion:
        """An alias fills the slot as its name does, so that the two are not rivals."""
        return _any_of([(self._said(name), names[0]) for names in things for name in names], slot)

    def _value_list(
        self,
        name: str,
        slot: str,
        only: frozenset[str | None] | None = None,
        limits: tuple[float, float] = (-math.inf, math.inf),
    ) -> Expansion:
        values = _english().slot_lists.get(name)
        if isinstance(values, TextSlotList):
            wanted = [value for value in values.values if only is None or value.value_out in only]
            said = [self._templates.expansion(value.text_in, lambda _: VOID) for value in wanted]
            return _any_of(list(zip(said, [str(v.value_out) for v in wanted], strict=True)), slot, False)
        if not isinstance(values, RangeSlotList):
            return VOID
        first, last = math.ceil(max(values.start, limits[0])), math.floor(min(values.stop, limits[1]))
        if first > last:
            return VOID
        numbers = self._phrases.phrase(f"{first}..{last},{0.5 if values.fraction_type else values.step}")
        # "Down by ten" must not mean what "up by ten" does.
        return Tagged(numbers, name if values.multiplier else slot)


def _any_of(options: list[tuple[Expansion, str]], slot: str, are_names: bool = True) -> Expansion:
    tagged = tuple(Tagged(said, slot, value, are_names) for said, value in options if said is not VOID)
    return Choice(tagged) if tagged else VOID


def _by_area(entities: list[Entity], slots: Collection[str]) -> list[list[Entity]]:
    """A sentence that names both a thing and its area is offered only for the things that are there."""
    if "area" not in slots or not ("name" in slots or "device_class" in slots):
        return [entities]
    groups = defaultdict(list)
    for entity in entities:
        groups[entity.area].append(entity)
    return list(groups.values())


def _unlike(entities: Collection[Entity], others: Collection[Entity]) -> list[Entity]:
    """Without the names that the others have too, however they are spaced: "WiFi" is "Wi-Fi"."""
    taken = {_letters(name) for other in others for name in other.names}
    return [replace(e, names=tuple(n for n in e.names if _letters(n) not in taken)) for e in entities]


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def _names_its_area(entity: Entity) -> bool:
    return bool(entity.area) and all(entity.area[0].casefold() in name.casefold() for name in entity.names)


def _words_in(part: Expansion) -> Iterator[str]:
    if isinstance(part, str):
        yield part
    elif isinstance(part, Series | Choice):
        for item in part.parts if isinstance(part, Series) else part.options:
            yield from _words_in(item)
    elif isinstance(part, Written | Number):
        yield from _words_in(part.part)
