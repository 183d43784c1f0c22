"""The syntax of JSGF, which the lines of a list of phrases may use too."""

import math
import re
from collections.abc import Callable, Iterator
from itertools import product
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
    Written,
    optional,
)
from lipwise.grammar.phrases import Phrases, check_ranges
from lipwise.lexicon.names import is_one_word

DEEPEST_NESTING = 50
SPECIAL_RULES: dict[str, Expansion] = {"NULL": NULL, "VOID": VOID}

_AS_TYPED = r"""
        (?P<comment>//.*|/\*(?s:.*?)\*/|(?i:\#jsgf)[^;\n]*;?|(?<!\b[A-Ga-g])\#(?![0-9]).*)
      | (?P<rule><[^<>\n;=|]*>)
      | (?P<tag>\{(?:[^{}\\]|\\.|\{[^{}\n]*\\\})*+\})
      | (?P<list>@(?:["\u201c][^"\u201d\n]*["\u201d]|[^\s;|()\[\]{}<>*+"]+))
      | (?P<quoted>(?<![0-9\u00bc-\u00be\u215b-\u215e])"(?:[^"\\\n]|\\.)*")
"""
_TOKEN = re.compile(
    rf"""\s*(?:{_AS_TYPED}
      | (?P<weight>/[^/*\n;|]*/)
      | (?P<words>(?:
            [^=;|*+()\[\]{{}}<>/"@\n\#]+
          | \#(?=[0-9]) | (?<=\b[A-Ga-g])\# | (?<=\w)/(?=\w) | (?<=[0-9\u00bc-\u00be\u215b-\u215e])"
          | (?<![^\s(\[|.])\+(?=[0-9])
        )++)
      | (?P<mark>[=;|*+()\[\]])
      | (?P<stray>/\*|\S)
      | (?P<end>\Z)
    )""",
    re.VERBOSE,
)
_GROUP = r"\[[A-Za-z'| ]+\]|\([A-Za-z'| ]+\)"
_TOUCHES = re.compile(r"[A-Za-z][\[(]|[\])][A-Za-z'\[]")
_TOUCHING = re.compile(
    rf"{_AS_TYPED}|(?P<pieces>(?<![\w'])[A-Za-z']*+(?:(?:{_GROUP})[A-Za-z']*+){{1,3}})", re.VERBOSE
)
_BETWEEN_WORDS = re.compile(r"(?<![\s\u2026])(?<!\.\.)(?:(?<![0-9])|(?!\s+[0-9]+/))\s+(?![\s\u2026]|\.\.)")
"""Spaces, except those inside 1 .. 9 and 1 1/2."""
_CLOSERS = {"(": ")", "[": "]", "<": ">", "{": "}", '"': '"', "/*": "*/", "/": "/"}
_MOST_FORMS = 1000


class _Token(NamedTuple):
    kind: str
    text: str
    line: int


class Module(NamedTuple):
    """What one JSGF file holds. Its rules are under the names that it gives them."""

    name: str
    rules: Rules
    imports: list[RuleReference]


def _join_pieces(found: re.Match[str]) -> str:
    """Writes light[s] out as (light | lights)."""
    if not found["pieces"] or not _TOUCHES.search(found[0]):
        return found[0]
    pieces = [
        [*piece.strip("[]()").split("|"), *([""] if piece[0] == "[" or piece == "(s)" else [])]
        for piece in re.findall(f"{_GROUP}|[A-Za-z']+", found[0])
    ]
    if math.prod(map(len, pieces)) > _MOST_FORMS:
        return found[0]
    forms = ["".join(parts).strip() for parts in product(*pieces)]
    if not is_one_word(pieces, forms):
        return found[0]
    return f"({' | '.join(form or '<NULL>' for form in forms)})"


def _unescape(text: str) -> str:
    return re.sub(r'\\([\\"{}])', r"\1", text)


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


class Parser:
    def __init__(self, phrases: Phrases, read_list: Callable[[str, int], Expansion], scope: str = "") -> None:
        """`scope` is put before the name in each reference, to tell one file's rules from another's."""
        self.references: dict[str, RuleReference] = {}
        """The first use of each name."""
        self._phrases = phrases
        self._read_list = read_list
        self._scope = scope
        self._start("", 1)

    def line(self, text: str, line: int) -> Expansion:
        self._start(text, line)
        part = self._choice(0)
        self._expect("end", "the end of the line")
        return part

    def module(self, text: str) -> Module:
        self._start(text, 1)
        name, rules, imports = "", Rules({}, []), []
        while self._next.kind != "end":
            words = self._next.text.split() if self._next.kind == "words" else [""]
            if words[0].lower() == "import":
                self._take()
                head = self._expect("rule", "what to import, such as <other.*>")
                imports.append(RuleReference(head.text[1:-1].strip(), head.line))
                self._expect(";", "; after the import")
            elif words[0].lower() == "grammar":
                name = words[-1]
                self._take()
                self._expect(";", "; after the grammar's name")
            elif self._next.kind == ";":
                self._take()
            else:
                self._rule(rules, public=[word.lower() for word in words] == ["public"])
        return Module(name, rules, imports)

    def _rule(self, rules: Rules, public: bool) -> None:
        if public:
            self._take()
        head = self._expect("rule", "a rule, such as 'public <name> = words;'")
        name = head.text[1:-1].strip()
        if name in rules.named or name in (*SPECIAL_RULES, ""):
            raise GrammarError(
                f"the rule {head.text} " + ("exists already" if name else "needs a name"), head.line
            )
        self._expect("=", f"= after {head.text}")
        rules.named[name] = self._choice(0)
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
            check_ranges(text, line)
            *head, last = _BETWEEN_WORDS.split(text) if self._next.kind in ("*", "+", "tag") else [text]
            parts = [self._phrases.phrase(piece, line) for piece in (" ".join(head), last)]
            return [part for part in parts if part is not NULL]
        if kind == "quoted":
            return [self._phrases.phrase(_unescape(text[1:-1]), line, quoted=True)]
        if kind == "list":
            return [self._read_list(text[1:].strip('"\u201c\u201d'), line)]
        if kind == "rule":
            if (name := text[1:-1].strip()) in SPECIAL_RULES:
                return [SPECIAL_RULES[name]]
            self.references.setdefault(name, reference := RuleReference(self._scope + name, line))
            return [reference]
        is_own_form = self._next.kind in ("words", "quoted") and self._after_next.kind == "="
        inner = self._own_form(depth) if is_own_form else self._choice(depth + 1)
        if self._take().kind != _CLOSERS[kind]:
            raise GrammarError(f"{kind} has no closing {_CLOSERS[kind]}", line)
        return [inner if kind == "(" else optional(inner)]

    def _own_form(self, depth: int) -> Expansion:
        """The inside of (text = how it is said)."""
        kind, text, _ = self._take()
        self._take()
        return Written(self._choice(depth + 1), _unescape(text[1:-1]) if kind == "quoted" else text)

    def _suffixed(self, part: Expansion, token: _Token) -> Expansion:
        if token.kind != "tag":
            return Repeat(part) if token.kind == "+" else optional(Repeat(part))
        slot, equals, value = (piece.strip() for piece in _unescape(token.text[1:-1]).partition("="))
        if not slot and equals:
            raise GrammarError("a tag needs a name, as in {room} or {state=on}", token.line)
        bare = value.strip('"\u201c\u201d')
        return Tagged(part, slot, bare if equals else None, is_name=bare != value) if slot else part

    def _start(self, text: str, line: int) -> None:
        self._tokens = _tokens(_TOUCHING.sub(_join_pieces, text) if _TOUCHES.search(text) else text, line)
        self._next, self._after_next = next(self._tokens), next(self._tokens)
        self._last_line = line

    def _take(self) -> _Token:
        token, self._next, self._after_next = self._next, self._after_next, next(self._tokens)
        self._last_line = token.line
        return token

    def _expect(self, kind: str, wanted: str) -> _Token:
        if self._next.kind != kind:
            raise GrammarError(f"expected {wanted}, not {self._next.text[:40]}", self._next.line)
        return self._take()
