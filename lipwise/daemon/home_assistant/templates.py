"""Home Assistant's sentence templates, as `hassil` parses them, turned into the parts of a grammar."""

import re
from collections.abc import Callable, Iterator, Mapping
from itertools import chain, groupby, islice, permutations, product

from hassil import expression as hassil

from lipwise.grammar.expansions import NULL, VOID, Choice, Expansion, Series, Written

MOST_WORDINGS = 2000
"""Of one bracket of a template, with all that is nested in it."""

_Piece = str | hassil.ListReference
_Wording = tuple[_Piece, ...]


class TooManyWordings(Exception):
    pass


class Templates:
    def __init__(self, rules: Mapping[str, hassil.Sentence], words: Callable[[str], Expansion]) -> None:
        self._rules, self._words = rules, words

    def expansion(
        self, template: hassil.Expression, lists: Callable[[hassil.ListReference], Expansion]
    ) -> Expansion:
        """Ways of saying it that hold a VOID list or word are left out. If all do, it is VOID."""
        parts = []
        for stretch in _between_spaces(template):
            wordings = [self._spoken(wording, lists) for wording in self._wordings(stretch)]
            if not (options := tuple(wording for wording in wordings if wording is not VOID)):
                return VOID
            parts.append(options[0] if len(options) == 1 else Choice(options))
        return Series(tuple(parts))

    def _wordings(self, part: hassil.Expression) -> list[_Wording]:
        """A template's brackets may cut through words, as in `light[s]`, so they are written out."""
        if isinstance(part, hassil.TextChunk):
            return [(part.original_text,)]
        if isinstance(part, hassil.ListReference):
            return [(part,)]
        if isinstance(part, hassil.RuleReference):
            rule = self._rules.get(part.rule_name)
            return self._wordings(rule.expression) if rule else []
        assert isinstance(part, hassil.Group)
        items = [self._wordings(item) for item in part.items]
        wordings: Iterator[_Wording] = chain(*items)
        if not isinstance(part, hassil.Alternative):
            orders = permutations(items) if isinstance(part, hassil.Permutation) and all(items) else [items]
            wordings = (tuple(chain(*picks)) for order in orders for picks in product(*order))
        if len(found := list(islice(wordings, MOST_WORDINGS + 1))) > MOST_WORDINGS:
            raise TooManyWordings
        return found

    def _spoken(self, wording: _Wording, lists: Callable[[hassil.ListReference], Expansion]) -> Expansion:
        parts: list[Expansion] = []
        for _, run in groupby(wording, type):
            pieces = list(run)
            parts += [lists(piece) for piece in pieces if not isinstance(piece, str)]
            text = "".join(piece for piece in pieces if isinstance(piece, str))
            for found in re.finditer(r"\S+", text):
                word = self._words(found[0])
                if parts and found.start() == 0 and word is not VOID:  # As in 50%.
                    word = Written(word, found[0], joined=True)
                parts.append(word)
        return VOID if any(part is VOID for part in parts) else Series(tuple(parts)) if parts else NULL


def _between_spaces(template: hassil.Expression) -> Iterator[hassil.Sequence]:
    """No word crosses a space that is outside all brackets, so each stretch can be written out alone."""
    stretch = hassil.Sequence()
    for item in template.items if isinstance(template, hassil.Sequence) else [template]:
        if not isinstance(item, hassil.TextChunk):
            stretch.items.append(item)
            continue
        first, *others = re.split(r"\s+", item.original_text)
        stretch.items.append(hassil.TextChunk(first))
        for word in others:
            yield stretch
            stretch = hassil.Sequence([hassil.TextChunk(word)])
    yield stretch
