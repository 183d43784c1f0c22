"""A grammar's text and the files that it names, lists and imports, gathered into one set of rules."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lipwise.errors import LipwiseError
from lipwise.grammar.expansions import (
    NULL,
    Choice,
    Expansion,
    GrammarError,
    RuleReference,
    Rules,
    Written,
    match_name,
)
from lipwise.grammar.jsgf import SPECIAL_RULES, Module, Parser
from lipwise.grammar.phrases import Phrases
from lipwise.lexicon.names import NEVER_A_SLOT
from lipwise.text import read_text, resolve_path, suggestion

log = logging.getLogger(__name__)

LARGEST_FILE = 4 << 20
MOST_IMPORTS = 100

_IS_JSGF = re.compile(r"#jsgf|>\s*=|^[ \t]*(?:public[ \t]*<|grammar[ \t]+[\w.]+[ \t]*;)", re.I | re.M)
_HAS_SYNTAX = re.compile(r"[|()\[\]{}<>@]")
_NOT_SAID = re.compile(r"^\s*(?:[0-9]+[.)]|[-*\u2022])\s|(?:^|\s)(?:#(?![0-9])|//).*")
_CELL = re.compile(r'"((?:[^"]|"")*)"')
_OWN_FORM = re.compile(r'("[^"]*"|[^=|{}<>]*[^=|{}<>\s])\s++=\s+(.+)')
_HEADING = re.compile(r"\[([\w.-]+)\]")
_OTHER_SYNTAX = {
    re.compile(
        r"\{[^{}=]*[:!][^{}]*\}"
    ): "write a tag as {slot} or {slot=value}, after the words that fill it",
    re.compile(rf"(?:^|\b(?:{'|'.join(NEVER_A_SLOT)})\]? +)\{{[^{{}}=]+\}}", re.I): (
        "a tag comes after the words that fill it, as in @names.txt {name}"
    ),
    re.compile(
        r'(?<![\w"])[A-Z]\w*\++(?!")'
    ): "put a name with a + in quotes, and a word to repeat in brackets",
}
"""What other programs' templates mean by these is not what JSGF does."""


@contextmanager
def _inside(path: Path, line: int | None) -> Iterator[str]:
    """A file's text. An error in it also names the line that led there."""
    try:
        text = read_text(path, LARGEST_FILE)
    except LipwiseError as error:
        raise GrammarError(str(error), line) from None
    try:
        yield text
    except GrammarError as error:
        raise GrammarError(f"{path}: {error}", line) from None


def _entries(text: str) -> Iterator[tuple[int, str, bool]]:
    """A list's lines, less comments, numbering and blanks: the number, the text, and if it was quoted."""
    for number, line in enumerate(text.split("\n"), 1):
        if entry := _NOT_SAID.sub("", line).rstrip(" \t;,").strip():
            cell = _CELL.fullmatch(entry)
            yield number, cell[1].replace('""', '"') if cell else entry, bool(cell)


class Sources:
    def __init__(self, phrases: Phrases) -> None:
        self._phrases = phrases
        self._named: dict[str, Expansion] = {}
        self._lists: dict[Path, Expansion] = {}
        self._modules: dict[Path, tuple[str, Module]] = {}
        """Each with the prefix of its rules' names."""

    @property
    def files(self) -> tuple[Path, ...]:
        return (*self._lists, *self._modules)

    def read(self, text: str, folder: Path | None) -> Rules:
        parser = self._parser(folder)
        if not _IS_JSGF.search(text):
            public = self._phrase_list(text, parser)
            self._link("", Module("", Rules({}, []), []), parser, None)
            return Rules(self._named, public)
        module = parser.module(text)
        self._link("", module, parser, folder)
        if not module.rules.public:
            raise GrammarError("no rule is public; write 'public' before each rule that can be said")
        return Rules(self._named, module.rules.public)

    def _parser(self, folder: Path | None, scope: str = "") -> Parser:
        return Parser(self._phrases, lambda name, line: self._names(name, line, folder), scope)

    def _phrase_list(self, text: str, parser: Parser) -> list[tuple[str | None, Expansion]]:
        intents: dict[str | None, list[Expansion]] = {}
        intent = None
        for line, entry, quoted in _entries(text):
            if heading := _HEADING.fullmatch(entry):
                if None in intents:
                    raise GrammarError(f"{entry} names an intent, so the phrases above it need one too", line)
                intent = heading[1]
                continue
            if intent and re.match(r"\w+ *=", entry):
                raise GrammarError("only JSGF has rules; there, write <name> = words;", line)
            part = self._own_form(entry, line, parser) or self._line(entry, line, parser, quoted)
            if part is not NULL:
                intents.setdefault(intent, []).append(part)
        return [(name, Choice(tuple(options))) for name, options in intents.items()]

    def _line(self, entry: str, line: int, parser: Parser, quoted: bool) -> Expansion:
        if not _HAS_SYNTAX.search(entry):
            return self._phrases.phrase(entry, line, quoted)
        for pattern, advice in _OTHER_SYNTAX.items():
            if found := pattern.search(entry):
                raise GrammarError(f"cannot read {found[0][:40]!r}; {advice}", line)
        return parser.line(entry, line)

    def _own_form(self, entry: str, line: int, parser: Parser) -> Written | None:
        """An entry such as `WD-40 = double you dee forty | the blue can`."""
        if "=" not in entry or not (found := _OWN_FORM.fullmatch(entry)):
            return None
        text = found[1][1:-1] if _CELL.fullmatch(found[1]) else found[1]
        if sum(map(text.count, "([")) > sum(map(text.count, ")]")):
            return None
        return Written(parser.line(found[2], line), text, is_name=True)

    def _names(self, name: str, line: int, folder: Path | None) -> Expansion:
        """Any one line of a file."""
        if folder is None:
            raise GrammarError(f"only a grammar that is itself a file can read the list {name!r}", line)
        path = resolve_path(name, folder)
        if path not in self._lists:
            with _inside(path, line) as text:
                parser = self._parser(None)
                names = [
                    self._name(entry, number, parser, quoted) for number, entry, quoted in _entries(text)
                ]
                for reference in parser.references.values():
                    raise GrammarError(f"a list cannot use the rule <{reference.name}>", reference.line)
            self._lists[path] = listed = Choice(tuple(name for name in names if name is not NULL))
            if not listed.options:
                log.warning("%s lists no names, so the phrases that use it cannot be said", path)
        return self._lists[path]

    def _name(self, entry: str, line: int, parser: Parser, quoted: bool) -> Expansion:
        if own := self._own_form(entry, line, parser):
            return own
        if not quoted and re.search(r"\||[a-z)\]]:[a-z_]", entry):
            raise GrammarError(
                f"cannot read {entry[:40]!r}; write name = spoken form | another, or put it in quotes",
                line,
            )
        return self._phrases.phrase(entry, line, quoted=True, is_name=True)

    def _link(self, scope: str, module: Module, parser: Parser, folder: Path | None) -> None:
        """Adds a file's rules, and a rule that leads on for each other name that it calls one by."""
        own = {name: scope + name for name in module.rules.named}
        self._named |= {own[name]: part for name, part in module.rules.named.items()}
        visible: dict[str, set[str]] = defaultdict(set)
        for imported in module.imports:
            for name, key in self._import(imported, module.name, folder).items():
                visible[name].add(key)
        for prefix in _prefixes(module.name):
            visible |= {prefix + name: {key} for name, key in own.items()}
        by_case = defaultdict(list)
        for name in visible:
            by_case[name.casefold()].append(name)
        for typed, reference in parser.references.items():
            if typed in own:
                continue
            if found := match_name(typed, by_case[typed.casefold()]):
                if len(visible[found]) > 1:
                    raise GrammarError(
                        f"<{typed}> is in several imports; write it as <grammar.{typed}>",
                        reference.line,
                    )
                self._named[reference.name] = RuleReference(min(visible[found]), reference.line)
            elif typed.upper() in SPECIAL_RULES:
                self._named[reference.name] = SPECIAL_RULES[typed.upper()]
            elif "." in typed and folder and not by_case[typed.casefold()]:
                # A full name needs no import.
                key = self._import(reference._replace(name=typed), module.name, folder)[typed]
                self._named[reference.name] = RuleReference(key, reference.line)
            else:
                raise GrammarError(f"there is no rule <{typed}>{suggestion(typed, visible)}", reference.line)

    def _import(self, wanted: RuleReference, importer: str, folder: Path | None) -> dict[str, str]:
        """The rules that it brings, under each name that they may be called by."""
        grammar, _, rule = wanted.name.rpartition(".")
        if not re.fullmatch(r"[\w$-]+(?:\.[\w$-]+)*", grammar):
            raise GrammarError(f"write <{wanted.name}> as <grammar.rule> or <grammar.*>", wanted.line)
        if folder is None:
            raise GrammarError(
                f"only a grammar that is itself a file can import <{wanted.name}>", wanted.line
            )
        path = _find(grammar, importer, folder, wanted.line)
        if path not in self._modules:
            if len(self._modules) >= MOST_IMPORTS:
                raise GrammarError(f"more than {MOST_IMPORTS} grammars are imported", wanted.line)
            with _inside(path, wanted.line) as text:
                scope = f"{len(self._modules)}:"
                parser = self._parser(path.parent, scope)
                self._modules[path] = scope, parser.module(text)
                self._link(*self._modules[path], parser, path.parent)
        scope, module = self._modules[path]
        public = [str(name) for name, _ in module.rules.public]
        if rule == "*":
            names = dict(zip(public, public, strict=True))
        elif found := match_name(rule, public):
            names = {rule: found}
        else:
            raise GrammarError(f"{path} has no public rule <{rule}>{suggestion(rule, public)}", wanted.line)
        return {prefix + name: scope + real for name, real in names.items() for prefix in _prefixes(grammar)}


def _prefixes(grammar: str) -> set[str]:
    """What may come before the name of one of its rules."""
    return {"", f"{grammar}.", f"{grammar.rpartition('.')[2]}."} - {"."}


def _find(grammar: str, importer: str, folder: Path, line: int | None) -> Path:
    """Beside the importing file or in its package's folders, where Sphinx and Java look."""
    *package, name = grammar.split(".")
    home, own_package = folder.resolve(), tuple(importer.split(".")[:-1])
    stems = [home.joinpath(*package, name), home / grammar, home / name]
    if own_package and home.parts[-len(own_package) :] == own_package:
        stems.insert(0, home.parents[len(own_package) - 1].joinpath(*package, name))
    for stem in stems:
        for suffix in (".gram", ".jsgf", ".jsg"):
            if os.path.isfile(path := f"{stem}{suffix}"):  # noqa: PTH113 (Path's raises for a long name)
                return Path(path)
    raise GrammarError(f"cannot find the grammar {grammar}; put {name}.gram or {name}.jsgf in {folder}", line)
