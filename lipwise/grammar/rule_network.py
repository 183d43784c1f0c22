"""A grammar's rules written out as one network of states, which keeps the tags that give a meaning."""

from collections.abc import Hashable, Sequence

from lipwise.grammar.expansions import (
    Choice,
    Expansion,
    GrammarError,
    Number,
    Repeat,
    RuleReference,
    Rules,
    Series,
    Tagged,
    Written,
)
from lipwise.grammar.meaning import Intent, Mark, Meaning, RepeatedTag, meaning_of

MOST_PARTS = 1_500_000
"""Words and brackets, counting a rule again wherever it is used."""
DEEPEST_RULES = 300
END = 0
_LONG_LIST, _OPENING = 6, 3  # branches, words
_TOO_LARGE = f"the grammar is too large: over {MOST_PARTS:,} words once its rules are written out"


_Trail = tuple["_Trail", str | Mark] | None


class RuleNetwork:
    """A state either takes a word, in `steps`, or leads on without one, in `forks`, best first."""

    def __init__(self, rules: Rules) -> None:
        self.steps: dict[int, tuple[str, int]] = {}
        self.forks: dict[int, list[tuple[int, float]]] = {END: []}
        self._marks: dict[int, Mark] = {}
        self.rules = rules
        self._built: dict[Hashable, int] = {}
        self._rule_entries: dict[tuple[str, int], int] = {}
        self._open_rules: dict[str, int | None] = {}
        self._by_opening: dict[int, dict[tuple[str, ...], list[int]]] = {}
        self._parts = self._open_repeats = 0
        # Building would find out too, but only after a second of work.
        sizes: dict[str, int] = {}
        for _, part in rules.public:
            if isinstance(part, RuleReference) and self._unshared_size(part, sizes, 0) > 100 * MOST_PARTS:
                raise GrammarError(_TOO_LARGE, part.line)
        entries = [self._mark(Intent(name), self._build(part, END, 0)) for name, part in rules.public]
        self.start = self._fork([(entry, 0.0) for entry in entries])
        self._built.clear()

    def __len__(self) -> int:
        return len(self.steps) + len(self.forks)

    def _unshared_size(self, part: Expansion, sizes: dict[str, int], depth: int) -> int:
        if isinstance(part, str | Written | Number) or depth > DEEPEST_RULES:
            return 1
        if isinstance(part, RuleReference):
            if (name := part.name) not in sizes:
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

    def _mark(self, mark: Mark, after: int) -> int:
        state = self._fork([(after, 0.0)])
        self._marks[state] = mark
        return state

    def _close(self, after: int) -> int:
        if (None, after) not in self._built:
            self._built[None, after] = self._mark(None, after)
        return self._built[None, after]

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
            if (key := (id(part), after)) not in self._built:
                self._built[key] = self._build_choice(part, after, depth)
            return self._built[key]
        if isinstance(part, Repeat):
            again = self._fork([])
            self._open_repeats += 1
            state = self._build(part.part, again, depth)
            self._open_repeats -= 1
            self.forks[again] += [(state, 0.0), (after, 0.0)]
            return state
        if isinstance(part, RuleReference):
            return self._build_rule(part, after, depth)
        mark = RepeatedTag(part) if self._open_repeats and isinstance(part, Tagged) else part
        return self._mark(mark, self._build(part.part, self._close(after), depth))

    def _build_choice(self, choice: Choice[Expansion], after: int, depth: int) -> int:
        branches = []
        for index, option in enumerate(choice.options):
            weight = choice.log_weights[index] if choice.log_weights else 0.0
            branches.append((self._build(option, after, depth), weight))
        if (key := tuple(branches)) not in self._built:
            self._built[key] = self._fork(branches)
        return self._built[key]

    def _build_rule(self, reference: RuleReference, after: int, depth: int) -> int:
        name = reference.name
        # A rule that ends in itself has the same `after` both times, so it finds its own entry here.
        if (name, after) not in self._rule_entries:
            if name in self._open_rules:
                raise GrammarError(
                    f"<{name.rpartition(':')[2]}> may use itself only as its last item, untagged; "
                    "repeat with + or *",
                    reference.line,
                )
            entry = self._rule_entries[name, after] = self._fork([])
            self._open_rules[name] = reference.line
            self.forks[entry].append((self._build(self.rules.named[name], after, depth), 0.0))
            del self._open_rules[name]
        return self._rule_entries[name, after]

    def _error(self, message: str) -> GrammarError:
        return GrammarError(message, next(iter(self._open_rules.values()), None))

    def _opening(self, state: int) -> tuple[str, ...]:
        """The first words from a state, as far as there is no choice."""
        words: list[str] = []
        for _ in range(4 * _OPENING):  # A rule may hold nothing but itself.
            if step := self.steps.get(state):
                words.append(step[0])
                state = step[1]
            elif len(self.forks[state]) == 1:
                state = self.forks[state][0][0]
        return tuple(words[:_OPENING])

    def _branches(self, fork: int, coming: tuple[str, ...]) -> list[tuple[int, float]]:
        """Best first. Of a long list, only those that open with the `coming` words."""
        if len(branches := self.forks[fork]) < _LONG_LIST:
            return branches
        if (by_opening := self._by_opening.get(fork)) is None:
            by_opening = {}
            for rank, (state, _) in enumerate(branches):
                by_opening.setdefault(self._opening(state), []).append(rank)
            self._by_opening[fork] = by_opening
        ranks = [rank for count in range(len(coming) + 1) for rank in by_opening.get(coming[:count], ())]
        return [branches[rank] for rank in sorted(ranks)]

    def interpret(self, words: Sequence[str]) -> Meaning | None:
        """Follows every reading at once, in order of preference, so the time is linear in the words."""
        readings: list[tuple[int, float, _Trail]] = [(self.start, 0.0, None)]
        for place, word in enumerate((*words, None)):
            coming = tuple(words[place : place + _OPENING])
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
                    stack += [
                        (target, weight + cost, trail) for target, cost in self._branches(state, coming)[::-1]
                    ]
        return None if ending is None else meaning_of(_in_order(ending))


def _in_order(trail: _Trail) -> list[str | Mark]:
    events = []
    while trail is not None:
        trail, event = trail
        events.append(event)
    return events[::-1]
