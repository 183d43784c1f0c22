"""Reads JSGF, and plain lists of phrases, into rules."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from lipwise.grammar.expansions import (
    NULL,
    VOID,
    Choice,
    Expansion,
    GrammarError,
    Repeat,
    RuleReference,
    Rules,
    Series,
    Tagged,
    optional,
)
from lipwise.grammar.phrases import Phrases, entries
from lipwise.text import suggestion

DEEPEST_NESTING = 50

_TOKEN = re.compile(
    r"""\s*(?:
        (?P<comment>//.*|/\*(?s:.*?)\*/|(?i:\#jsgf)[^;\n]*;?|\#(?![0-9]).*)
      | (?P<rule><[^<>\n;=|]*>)
      | (?P<tag>\{[^{}]*\})
      | (?P<weight>/[^/*\n;|]*/)
      | (?P<list>@(?:["\u201c][^"\u201d\n]*["\u201d]|[^\s;|()\[\]{}<>*+"]+))
      | (?P<quoted>"(?:[^"\\\n]|\\.)*")
      | (?P<mark>[=;|*+()\[\]])
      | (?P<words>(?:[^=;|*+()\[\]{}<>/"@\n\#]+|\#(?=[0-9]))++)
      | (?P<stray>/\*|\S)
      | (?P<end>\Z)
    )""",
    re.VERBOSE,
)
_IS_JSGF = re.compile(r"#jsgf|>\s*=|^[ \t]*(?:public[ \t]*<|grammar[ \t]+[\w.]+[ \t]*;)", re.I | re.M)
_HAS_SYNTAX = re.compile(r"[|()\[\]{}<>@]")
_BETWEEN_WORDS = re.compile(r"(?<![\s\u2026])(?<!\.\.)\s+(?![\s\u2026]|\.\.)")
"""Spaces, except those inside a range such as 1 .. 9."""
_CLOSERS = {"(": ")", "[": "]", "<": ">", "{": "}", '"': '"', "/*": "*/", "/": "/"}
_SPECIAL_RULES: dict[str, Expansion] = {"null": NULL, "void": VOID}


class _Token(NamedTuple):
    kind: str
    text: str
    line: int


def read_rules(text: str, phrases: Phrases) -> Rules:
    parser = _Parser(phrases)
    rules = parser.grammar(text) if _IS_JSGF.search(text) else parser.phrase_list(text)
    for name, line in parser.references:
        if name.casefold() not in rules.named:
            raise GrammarError(f"there is no rule <{name}>{suggestion(name.casefold(), rules.named)}", line)
    return rules


def _tokens(text: str, line: int) -> Iterator[_Token]:
    done = 0
    for match in _TOKEN.finditer(text):
        kind = str(match.lastgroup)
        if kind == "end":
            break
        line += text.count("\n", done, match.start(kind))
        done, found = match.start(kind), match[kind].rstrip()
        if kind == "stray":
            if found in _CLOSERS:
                raise GrammarError(f"{found} has no closing {_CLOSERS[found]}", line)
            raise GrammarError(f"{found} is out of place", line)
        if kind != "comment":
            yield _Token(found if kind == "mark" else kind, found, line)
    while True:
        yield _Token("end", "the end", line)


class _Parser:
    def __init__(self, phrases: Phrases) -> None:
        self.references: list[RuleReference] = []
        self._phrases = phrases
        self._prefix = ""
        self._start("", 1)

    def phrase_list(self, text: str) -> Rules:
        options = []
        for line, entry in entries(text):
            if _HAS_SYNTAX.search(entry):
                self._start(entry.strip('";'), line)
                options.append(self._choice(0))
                self._expect("end", "the end of the line")
            elif (phrase := self._phrases.phrase(entry, line)).parts:
                options.append(phrase)
        return Rules({}, [(None, Choice(tuple(options)))])

    def grammar(self, text: str) -> Rules:
        self._start(text, 1)
        rules = Rules({}, [])
        while self._next.kind != "end":
            keyword = self._next.text.lower().split() if self._next.kind == "words" else []
            if keyword[:1] == ["import"]:
                raise GrammarError("import is not supported; copy the rules in", self._next.line)
            if keyword[:1] == ["grammar"]:
                self._prefix = keyword[-1] + "."
                self._take()
                self._expect(";", "; after the grammar's name")
            elif self._next.kind == ";":
                self._take()
            else:
                self._rule(rules, public=keyword == ["public"])
        if not rules.public:
            raise GrammarError("no rule is public; write 'public' before each rule that can be said")
        return rules

    def _rule(self, rules: Rules, public: bool) -> None:
        if public:
            self._take()
        head = self._expect("rule", "a rule, such as 'public <name> = words;'")
        name = head.text[1:-1].strip()
        if name.casefold() in rules.named or name.lower() in (*_SPECIAL_RULES, ""):
            raise GrammarError(
                f"the rule {head.text} " + ("exists already" if name else "needs a name"), head.line
            )
        self._expect("=", f"= after {head.text}")
        rules.named[name.casefold()] = self._choice(0)
        if self._next.kind in ("=", "end"):
            last = self._last_line if self._next.kind == "end" else head.line
            raise GrammarError(f"the rule {head.text} has no closing ;", last)
        self._expect(";", ";")
        if public:
            rules.public.append((name, RuleReference(name, head.line)))

    def _choice(self, depth: int) -> Expansion:
        line = self._next.line
        if depth > DEEPEST_NESTING:
            raise GrammarError(f"brackets are nested more than {DEEPEST_NESTING} deep", line)
        weighted = [(self._weight(), self._series(depth))]
        while self._next.kind == "|":
            self._take()
            weighted.append((self._weight(), self._series(depth)))
        weighted = [(weight, option) for weight, option in weighted if weight and option is not VOID]
        if len(weighted) == 1:
            return weighted[0][1]
        best = max((math.log(weight) for weight, _ in weighted), default=0)
        return Choice(tuple(o for _, o in weighted), tuple(math.log(w) - best for w, _ in weighted))

    def _weight(self) -> float:
        if self._next.kind != "weight":
            return 1.0
        token = self._take()
        try:
            weight = float(token.text[1:-1].strip().rstrip("fF"))
        except ValueError:
            weight = math.nan
        if not 0 <= weight < math.inf:
            raise GrammarError(f"the weight {token.text} is not a number such as /2/ or /0.5/", token.line)
        return weight

    def _series(self, depth: int) -> Expansion:
        parts: list[Expansion] = []
        while self._next.kind in ("words", "quoted", "rule", "list", "(", "["):
            parts += self._atom(depth)
            while self._next.kind in ("*", "+", "tag") and parts:
                parts.append(self._suffixed(parts.pop(), self._take()))
        if not parts:
            raise GrammarError(
                f"expected words, a <rule> or a bracket, not {self._next.text}", self._next.line
            )
        return parts[0] if len(parts) == 1 else Series(tuple(parts))

    def _atom(self, depth: int) -> list[Expansion]:
        """A run of bare words comes as a list, since a tag or a repeat takes only the last."""
        kind, text, line = self._take()
        if kind == "words":
            *head, last = _BETWEEN_WORDS.split(text) if self._next.kind in ("*", "+", "tag") else [text]
            return [p for t in (" ".join(head), last) if (p := self._phrases.phrase(t, line)).parts]
        if kind == "quoted":
            return [self._phrases.phrase(text, line)]
        if kind == "list":
            return [self._phrases.names(text[1:].strip('"\u201c\u201d'), line)]
        if kind == "rule":
            name = text[1:-1].strip()
            if name.casefold().startswith(self._prefix):
                name = name[len(self._prefix) :]
            if name.lower() in _SPECIAL_RULES:
                return [_SPECIAL_RULES[name.lower()]]
            self.references.append(RuleReference(name, line))
            return [self.references[-1]]
        inner = self._choice(depth + 1)
        if self._take().kind != _CLOSERS[kind]:
            raise GrammarError(f"{kind} has no closing {_CLOSERS[kind]}", line)
        return [inner if kind == "(" else optional(inner)]

    def _suffixed(self, part: Expansion, token: _Token) -> Expansion:
        if token.kind != "tag":
            return Repeat(part) if token.kind == "+" else optional(Repeat(part))
        slot, equals, value = (piece.strip() for piece in token.text[1:-1].partition("="))
        if not slot:
            raise GrammarError("a tag needs a name, as in {room} or {state=on}", token.line)
        return Tagged(part, slot, value.strip('"\u201c\u201d') if equals else None)

    def _start(self, text: str, line: int) -> None:
        self._tokens = _tokens(text, line)
        self._next = next(self._tokens)
        self._last_line = line

    def _take(self) -> _Token:
        token, self._next = self._next, next(self._tokens)
        self._last_line = token.line
        return token

    def _expect(self, kind: str, wanted: str) -> _Token:
        if self._next.kind != kind:
            raise GrammarError(f"expected {wanted}, not {self._next.text[:40]}", self._next.line)
        return self._take()
