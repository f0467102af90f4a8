"""Settings from YAML and from `--set`, with errors that name the setting."""

import json
import re
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import ValidationError

from pyspeech.errors import UserError, first_line, some
from pyspeech.settings import RENAMED, Settings
from pyspeech.storage import atomic, textfile

S = TypeVar("S", bound=Settings)

MAX_DEPTH = 50
"""The maximum nesting of lists and groups."""
MAX_SIZE = 1_000_000
"""The maximum characters of names and values, with every YAML alias expanded."""

_TOO_DEEP = f"lists and groups nest deeper than the limit of {MAX_DEPTH}; remove some levels"


class _Unbounded(yaml.MarkedYAMLError):
    """Well-formed YAML that would take too much time or memory."""

    def __init__(self, problem: str, mark: Any) -> None:
        super().__init__(problem=problem, problem_mark=mark)


class _Loader(yaml.SafeLoader):
    """Reads `1e-3` as a number, and refuses a key given twice and values past the limits."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._level = 0
        self._extents: dict[yaml.Node, tuple[int, int]] = {}

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        event: Any = self.peek_event()
        if self._level > MAX_DEPTH:
            raise _Unbounded(_TOO_DEEP, event.start_mark)
        self._level += 1
        node = super().compose_node(parent, index)
        self._level -= 1
        if not isinstance(event, yaml.AliasEvent):
            _refuse_repeated_keys(node)
            self._extents[node] = self._measure(node)
        elif node not in self._extents:
            problem = f"the alias *{event.anchor} is inside its own anchor; remove it"
            raise _Unbounded(problem, event.start_mark)
        return node

    def _measure(self, node: yaml.Node) -> tuple[int, int]:
        """Give a node's depth and size from those of its parts, without expanding an alias."""
        if isinstance(node, yaml.ScalarNode):
            return 0, 1 + len(node.value)
        parts = chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value
        extents = [self._extents[part] for part in parts]
        depth = 1 + max((depth for depth, _ in extents), default=0)
        size = 1 + sum(size for _, size in extents)
        if depth > MAX_DEPTH:
            raise _Unbounded(_TOO_DEEP, node.start_mark)
        if size > MAX_SIZE:
            problem = (
                f"with any aliases written out, this is over the limit of {MAX_SIZE:,} "
                "characters; use fewer aliases or values"
            )
            raise _Unbounded(problem, node.start_mark)
        return depth, size


def _refuse_repeated_keys(node: yaml.Node) -> None:
    seen = set()
    for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
        if isinstance(key, yaml.ScalarNode):
            if key.value in seen:
                raise yaml.MarkedYAMLError(None, None, f"{key.value} is set twice", key.start_mark)
            seen.add(key.value)


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), "-+.0123456789"
)


def read_yaml(path: Path) -> dict[str, Any]:
    # YAML forbids tabs and no-break spaces as white space, but editors put them in.
    text = textfile.read_text(path).replace("\N{NO-BREAK SPACE}", " ")
    try:
        values = yaml.load(text.expandtabs(4), _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        tabs = [str(n) for n, row in enumerate(text.split("\n"), 1) if re.match(r" *\t", row)]
        hint = f"; indent with spaces, not tabs as in line {some(tabs)}" if tabs else ""
        raise UserError(f"{path}{line}: {error.problem}{hint}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise UserError(f"{path}: not YAML: {first_line(error)}") from None
    if not isinstance(values, dict):
        raise UserError(f"{path}: expected lines of the form `name: value`")
    return values


def write_yaml(path: Path, settings: Settings) -> None:
    values = settings.model_dump(mode="json")
    atomic.write_text(path, yaml.safe_dump(values, sort_keys=False, allow_unicode=True))


def override(values: Mapping[str, Any], assignment: str) -> dict[str, Any]:
    """Apply `a.b=value`. It also replaces a value given under the setting's other spelling."""
    name, equals, text = assignment.partition("=")
    if not equals or not all(name.split(".")):
        raise UserError(f"--set {assignment}: expected NAME=VALUE, such as train.batch_size=128")
    if name.count(".") >= MAX_DEPTH:
        raise UserError(f"--set {_shortened(name)}: {_TOO_DEEP}")
    key, _, rest = name.strip().partition(".")
    if not rest:
        try:
            return {**values, key: _parse_value(text)}
        except _Unbounded as error:
            raise UserError(f"--set {_shortened(assignment)}: {error.problem}") from None
    inner = values.get(key) or {}
    if not isinstance(inner, Mapping):
        raise UserError(f"--set {assignment}: {key} is one value, not a group of settings")
    for spellings in RENAMED.get(key, {}).items():
        if rest in spellings:
            inner = {name: value for name, value in inner.items() if name not in spellings}
    return {**values, key: override(inner, f"{rest}={text}")}


def _parse_value(text: str) -> object:
    """A list or group in brackets, or a JSON value. Anything else is plain text."""
    try:
        bracketed = text.lstrip().startswith(("[", "{"))
        return yaml.load(text.lstrip(), _Loader) if bracketed else json.loads(text)
    except _Unbounded:
        raise
    except (yaml.YAMLError, ValueError):
        return text


def _shortened(text: str) -> str:
    return text if len(text) <= 100 else f"{text[:100]}..."


def validate(
    kind: type[S], values: object, source: object, caller: Path | None = None, under: str = ""
) -> S:
    """Validate values as settings. With `caller`, paths are resolved from there and must exist."""
    try:
        return kind.model_validate(values, context={"caller": caller} if caller else None)
    except ValidationError as error:
        faults = [_explain(fault, under) for fault in error.errors()]
        raise UserError(f"{source}: " + "\n  ".join(faults)) from None


def _explain(fault: Mapping[str, Any], under: str) -> str:
    place = [under, *map(str, fault["loc"])]
    message = fault["msg"].removeprefix("Value error, ")
    given = _shortened(repr(fault["input"]))
    if fault["type"] == "unknown_key":
        place.append(fault["ctx"]["key"])
    elif fault["type"] == "model_type":
        message = f"expected a group of settings, not {given}"
    elif fault["type"] not in ("value_error", "missing"):
        message = f"{message.removeprefix('Input ')}, not {given}"
    name = ".".join(filter(None, place))
    return f"{name}: {message}" if name else message


def differences(old: object, new: object, name: str = "") -> Iterator[tuple[str, object, object]]:
    """The dotted name and both values of each setting that differs."""
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        for key in {**old, **new}:
            yield from differences(old.get(key), new.get(key), f"{name}.{key}".lstrip("."))
    elif old != new:
        yield name, old, new
