"""Reads `config.yaml` into a `Config`, naming the line of whatever is wrong."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args, get_origin

import msgspec
import msgspec.inspect as types
import yaml

from lipwise.config import PATH_SETTINGS, Config
from lipwise.errors import LipwiseError
from lipwise.grammar.language import shipped_grammars
from lipwise.text import read_text, resolve_path, suggestion

LARGEST_FILE = 1 << 20
_NULL = "tag:yaml.org,2002:null"


def load_config(path: str | Path) -> Config:
    """Settings left out or left empty keep their defaults. Paths are relative to the file."""
    text = read_text(path, LARGEST_FILE).replace("\u00a0", " ").expandtabs(2)
    try:
        # Nodes keep their lines, and their text as typed: YAML 1.1 would read `no` and `007` as False and 7.
        root = yaml.compose(text, _Loader)
        config = Config() if root is None or root.tag == _NULL else _section(root, Config, "")
    except yaml.MarkedYAMLError as error:
        unclosed = error.context_mark and str(error.context).startswith(
            ("while scanning", "while parsing a flow")
        )
        mark = error.context_mark if unclosed else error.problem_mark
        raise LipwiseError(f"{path}: line {mark.line + 1 if mark else 1}: {_plainly(error)}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise LipwiseError(f"{path}: line {line}: a control character is not allowed here") from None
    except LipwiseError as error:
        raise LipwiseError(f"{path}: {error}") from None
    folder = Path(path).absolute().parent
    typed = {name: getattr(config, name) for name in PATH_SETTINGS}
    located = {name: str(resolve_path(value, folder)) for name, value in typed.items() if value}
    if (
        config.grammar
        and config.grammar.lower() in shipped_grammars()
        and not Path(located["grammar"]).is_file()
    ):
        del located["grammar"]
    return msgspec.structs.replace(config, **located)


class _Loader(yaml.SafeLoader):
    """Without aliases and deep nesting, no small file can stand for a huge one."""

    DEEPEST = 10
    _depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self._depth > self.DEEPEST or self.check_event(yaml.AliasEvent):
            problem = (
                "nested too deeply" if self._depth > self.DEEPEST else "aliases (*name) are not supported"
            )
            raise LipwiseError(f"line {self.line + 1}: {problem}")
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node


def _plainly(error: yaml.MarkedYAMLError) -> str:
    if "double-quoted" in str(error.context) and "escape" in str(error.problem):
        return "a backslash inside \"double quotes\" is an escape; use 'single quotes' or none"
    return f"not valid YAML: {error.problem}"


def _fault(node: yaml.Node, message: str) -> LipwiseError:
    return LipwiseError(f"line {node.start_mark.line + 1}: {message}")


def _entries(node: yaml.Node, what: str) -> Iterator[tuple[str, yaml.Node, yaml.Node]]:
    if not isinstance(node, yaml.MappingNode):
        raise _fault(node, f"{what} must be lines of 'name: value', with a space after the colon")
    lines: dict[str, int] = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _fault(key, "expected a name before the colon")
        if (folded := key.value.lower()) in lines:
            raise _fault(key, f"{key.value!r} is already set on line {lines[folded]}")
        lines[folded] = key.start_mark.line + 1
        yield key.value, key, value


def _section[Section: msgspec.Struct](node: yaml.Node, kind: type[Section], prefix: str) -> Section:
    fields = {field.name: field.type for field in msgspec.structs.fields(kind)}
    values = {}
    for typed, key, value in _entries(node, prefix.rstrip(".") or "the settings"):
        name = typed.lower()
        if name not in fields:
            raise _fault(key, f"there is no setting {prefix + typed!r}{_hint(name, list(fields))}")
        if value.tag != _NULL:
            inner = _section_in(fields[name])
            where = prefix + name
            values[name] = (
                _section(value, inner, where + ".") if inner else _value(value, fields[name], where)
            )
    try:
        return kind(**values)
    except (TypeError, ValueError, LipwiseError) as error:
        raise _fault(node, str(error)) from None


def _section_in(kind: Any) -> type[msgspec.Struct] | None:
    options = (kind, *(get_args(kind) if type(None) in get_args(kind) else ()))
    return next((o for o in options if isinstance(o, type) and issubclass(o, msgspec.Struct)), None)


def _hint(name: str, siblings: list[str]) -> str:
    """A setting that is spelt right may only be indented wrongly."""
    for field in msgspec.structs.fields(Config):
        if field.name == name:
            return "; it belongs at the top level, with no indent"
        if (inner := _section_in(field.type)) and name in inner.__struct_fields__:
            return f"; it belongs indented under {field.name!r}"
    return suggestion(name, siblings) or f"; there are {', '.join(siblings)}"


def _value(node: yaml.Node, kind: Any, name: str) -> Any:
    if get_origin(kind) is dict:
        item = get_args(kind)[1]
        return {word: _value(value, item, f"{name}.{word}") for word, _, value in _entries(node, name)}
    if _is_a_switch(node, name) and str in (kind, *get_args(kind)):
        raise _fault(node, f"{name} takes text, not {node.value}; leave it empty for none, or quote it")
    as_typed = _plain(node)
    # Failing the text as typed: keywords in any case, yes and no, and one item where a list may stand.
    keywords = _plain(node, keywords=True)
    for reading in (as_typed, keywords, [as_typed], [keywords]):
        try:
            return msgspec.convert(reading, kind, strict=False)
        except msgspec.ValidationError:
            continue
    wanted = _describe(types.type_info(kind))
    hint = suggestion(as_typed, re.findall("'(.*?)'", wanted)) if isinstance(as_typed, str) else ""
    raise _fault(node, f"{name} must be {wanted}, not {as_typed!r:.60}{hint}")


def _is_a_switch(node: yaml.Node, name: str) -> bool:
    """Taken as text, `record: off` would start recording into a folder named off."""
    switches = {*yaml.SafeLoader.bool_values, "none"} if name in PATH_SETTINGS else {"true", "false"}
    return isinstance(node, yaml.ScalarNode) and not node.style and node.value.lower() in switches


def _plain(node: yaml.Node, keywords: bool = False) -> Any:
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, keywords) for item in node.value]
    if isinstance(node, yaml.MappingNode):
        return {name: _plain(value, keywords) for name, _, value in _entries(node, "")}
    if node.tag == _NULL:
        return None
    if not keywords:
        return node.value
    word = node.value.lower()
    if re.fullmatch(r"\.[0-9]+", word):
        return "0" + word
    return yaml.SafeLoader.bool_values.get(word, word)


def _describe(kind: types.Type) -> str:
    match kind:
        case types.UnionType():
            return " or ".join(_describe(t) for t in kind.types if not isinstance(t, types.NoneType))
        case types.LiteralType():
            return " or ".join(map(repr, kind.values))
        case types.IntType() | types.FloatType():
            bounds = {"from": kind.ge, "above": kind.gt, "up to": kind.le, "below": kind.lt}
            noun = "a whole number" if isinstance(kind, types.IntType) else "a number"
            return " ".join([noun, *(f"{word} {n:g}" for word, n in bounds.items() if n is not None)])
        case types.BoolType():
            return "true or false"
        case types.CollectionType():
            return f"a list of {_describe(kind.item_type)}"
        case types.DictType():
            return "lines of 'name: value'"
        case _:
            return "text"
