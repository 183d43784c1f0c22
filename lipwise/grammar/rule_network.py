"""A grammar's rules written out as one network of states, which keeps the tags that give a meaning."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lipwise.events import Value
from lipwise.grammar.expansions import (
    Choice,
    Expansion,
    GrammarError,
    Repeat,
    RuleReference,
    Rules,
    Series,
    Tagged,
    Written,
)

MOST_PARTS = 600_000
"""Words and brackets, counting a rule again wherever it is used."""
DEEPEST_RULES = 300
END = 0
_TOO_LARGE = f"the grammar is too large: over {MOST_PARTS:,} words once its rules are written out"


@dataclass(frozen=True, slots=True)
class Meaning:
    intent: str | None
    slots: dict[str, str]
    written: str = field(default="", compare=False)
    values: dict[str, Value | list[Value]] = field(default_factory=dict, compare=False)


class _Intent(NamedTuple):
    name: str | None


_Mark = _Intent | Tagged | Written | None
"""What opens at a state. None closes the innermost."""
_Trail = tuple["_Trail", str | _Mark] | None


class RuleNetwork:
    """A state either takes a word, in `steps`, or leads on without one, in `forks`, best first."""

    def __init__(self, rules: Rules) -> None:
        self.steps: dict[int, tuple[str, int]] = {}
        self.forks: dict[int, list[tuple[int, float]]] = {END: []}
        self._marks: dict[int, _Mark] = {}
        self.rules = rules
        self._built: dict[tuple[str, int], int] = {}
        self._rule_entries: dict[tuple[str, int], int] = {}
        self._open_rules: dict[str, int] = {}
        self._parts = 0
        # Building would find out too, but only after a second of work.
        sizes: dict[str, int] = {}
        for _, part in rules.public:
            if isinstance(part, RuleReference) and self._unshared_size(part, sizes, 0) > 100 * MOST_PARTS:
                raise GrammarError(_TOO_LARGE, part.line)
        entries = [self._mark(_Intent(name), self._build(part, END, 0)) for name, part in rules.public]
        self.start = self._fork([(entry, 0.0) for entry in entries])

    def __len__(self) -> int:
        return len(self.steps) + len(self.forks)

    def _unshared_size(self, part: Expansion, sizes: dict[str, int], depth: int) -> int:
        if isinstance(part, str) or depth > DEEPEST_RULES:
            return 1
        if isinstance(part, RuleReference):
            if (name := part.name.casefold()) not in sizes:
                sizes[name] = 1  # What the rule counts for inside itself.
                sizes[name] = self._unshared_size(self.rules.named[name], sizes, depth + 1)
            return sizes[name]
        if not isinstance(part, Series | Choice):
            return self._unshared_size(part.part, sizes, depth + 1)
        size = 1
        for item in part.parts if isinstance(part, Series) else part.options:
            size += self._unshared_size(item, sizes, depth + 1)
        return size

    def _fork(self, branches: list[tuple[int, float]]) -> int:
        state = len(self)
        self.forks[state] = branches
        return state

    def _mark(self, mark: _Mark, after: int) -> int:
        state = self._fork([(after, 0.0)])
        self._marks[state] = mark
        return state

    def _build(self, part: Expansion, after: int, depth: int) -> int:
        """The state from which `part` leads to `after`. Building backwards lets phrases share their ends."""
        self._parts += 1
        if self._parts > MOST_PARTS:
            raise self._error(_TOO_LARGE)
        if isinstance(part, str):
            state = self._built.setdefault((part, after), len(self.steps) + len(self.forks))
            self.steps[state] = (part, after)
            return state
        if (depth := depth + 1) > DEEPEST_RULES:
            raise self._error(f"rules and brackets are nested more than {DEEPEST_RULES} deep")
        if isinstance(part, Series):
            for item in reversed(part.parts):
                after = self._build(item, after, depth)
            return after
        if isinstance(part, Choice):
            state = self._fork([])
            for index, option in enumerate(part.options):
                weight = part.log_weights[index] if part.log_weights else 0.0
                self.forks[state].append((self._build(option, after, depth), weight))
            return state
        if isinstance(part, Repeat):
            again = self._fork([])
            state = self._build(part.part, again, depth)
            self.forks[again] += [(state, 0.0), (after, 0.0)]
            return state
        if isinstance(part, RuleReference):
            return self._build_rule(part, after, depth)
        return self._mark(part, self._build(part.part, self._mark(None, after), depth))

    def _build_rule(self, reference: RuleReference, after: int, depth: int) -> int:
        name = reference.name.casefold()
        # A rule that ends in itself has the same `after` both times, so it finds its own entry here.
        if (name, after) not in self._rule_entries:
            if name in self._open_rules:
                raise GrammarError(
                    f"<{reference.name}> may use itself only as its last item, untagged; repeat with + or *",
                    reference.line,
                )
            entry = self._rule_entries[name, after] = self._fork([])
            self._open_rules[name] = reference.line
            self.forks[entry].append((self._build(self.rules.named[name], after, depth), 0.0))
            del self._open_rules[name]
        return self._rule_entries[name, after]

    def _error(self, message: str) -> GrammarError:
        return GrammarError(message, next(iter(self._open_rules.values()), None))

    def interpret(self, words: Sequence[str]) -> Meaning | None:
        """Follows every reading at once, in order of preference, so the time is linear in the words."""
        readings: list[tuple[int, float, _Trail]] = [(self.start, 0.0, None)]
        for word in (*words, None):
            stack, readings = readings[::-1], []
            best: dict[int, float] = {}
            ending: _Trail = None
            while stack:
                state, weight, trail = stack.pop()
                if state in best and weight <= best[state] + 1e-9:
                    continue
                best[state] = weight
                if state == END:
                    ending = trail
                elif step := self.steps.get(state):
                    if step[0] == word:
                        readings.append((step[1], weight, (trail, word)))
                else:
                    if state in self._marks:
                        trail = (trail, self._marks[state])
                    stack += [(target, weight + cost, trail) for target, cost in reversed(self.forks[state])]
        return None if ending is None else _meaning(ending)


def _meaning(trail: _Trail) -> Meaning:
    events = []
    while trail is not None:
        trail, event = trail
        events.append(event)
    intent, slots = None, {}
    said: list[str] = []
    opened: list[tuple[Tagged | Written, int]] = []
    for event in reversed(events):
        if isinstance(event, str):
            said.append(event)
        elif isinstance(event, _Intent):
            intent = event.name
        elif event is not None:
            opened.append((event, len(said)))
        else:
            mark, first = opened.pop()
            if isinstance(mark, Written):
                said[first:] = [mark.text]
            elif mark.value is not None:
                slots[mark.slot] = mark.value
            elif said[first:]:
                slots[mark.slot] = " ".join(said[first:])
    return Meaning(intent, slots)
