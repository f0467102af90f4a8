"""Print docs/settings.md, from the classes that check the settings."""

import ast
import dataclasses
import inspect
import itertools
import json
import textwrap
import typing
from collections import defaultdict
from pathlib import Path
from types import NoneType, UnionType

from pydantic_core import to_jsonable_python

from pyspeech.experiment.config import Config
from pyspeech.experiment.registry import TASKS, find_system
from pyspeech.schedule.settings import SCHEDULES, ScheduleSettings
from pyspeech.settings import RENAMED, Settings, find_class

HEAD = """\
# Settings

Every setting of the built-in tasks, for a YAML file or `--set group.name=value`. A recipe's README
gives its `data` settings.

<!-- Made by `python tests/support/settings_reference.py > docs/settings.md`. -->
"""
NAMES = {int: "integer", float: "number", bool: "true, false", str: "text", Path: "path"}
FORMER_NAMES = {new: former for group in RENAMED.values() for former, new in group.items()}
BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}


def meanings(kind):
    """The docstring under each field, from the class or its bases."""
    found = {}
    for base in reversed(kind.__mro__[: kind.__mro__.index(Settings)]):
        [node] = ast.parse(textwrap.dedent(inspect.getsource(base))).body
        for field, after in itertools.pairwise(node.body):
            if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr):
                found[field.target.id] = " ".join(after.value.value.split())
    return found


def values(annotation):
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        return values(parts[0])
    if origin is typing.Literal:
        return ", ".join(f"`{part}`" for part in parts)
    if origin in (typing.Union, UnionType):
        return " or ".join("null" if part is NoneType else values(part) for part in parts)
    if dataclasses.is_dataclass(annotation):
        return "table"
    return NAMES.get(annotation) or {tuple: "list", dict: "table"}[origin or annotation]


def kinds_in(annotation):
    """The classes that a field may hold: its own, or else those that `name` chooses among."""
    parts = typing.get_args(annotation)
    for choice in (getattr(part, "func", None) for part in parts):
        if names := getattr(choice, "short_names", None):
            return [find_class(name, names, Settings) for name in names]
    if annotation is ScheduleSettings:
        return list(SCHEDULES.values())
    if inspect.isclass(annotation) and issubclass(annotation, Settings):
        return [annotation]
    return [kind for part in parts for kind in kinds_in(part)]


def groups(kind, path=""):
    yield path, kind
    for name, field in kind.model_fields.items():
        for inner in kinds_in(field.rebuild_annotation()):
            yield from groups(inner, f"{path}.{name}".lstrip("."))


def chosen_name(kind):
    """The `name` that selects this class, as against one that is an ordinary setting."""
    name = kind.model_fields.get("name")
    return name.default if name and len(typing.get_args(name.annotation)) <= 1 else None


def rows(kind):
    """The name, values, default and meaning of each setting that is no group."""
    described = meanings(kind)
    for name, field in kind.model_fields.items():
        common = kind is not Config and issubclass(kind, Config) and name in Config.model_fields
        titled = name == "name" and chosen_name(kind)
        if not (titled or common or kinds_in(field.rebuild_annotation())):
            bounds = [
                f"{sign} {getattr(limit, bound):,}"
                for limit in field.metadata
                for bound, sign in BOUNDS.items()
                if hasattr(limit, bound)
            ]
            default = "required"
            if not field.is_required():
                value = to_jsonable_python(field.get_default(call_default_factory=True))
                default = f"`{value if isinstance(value, str) else json.dumps(value)}`"
            allowed = ", ".join([values(field.annotation), *bounds])
            meaning = described.get(name, "").removesuffix(".")
            if name in FORMER_NAMES:
                meaning += f". Its former name, `{FORMER_NAMES[name]}`, still works"
            yield f"`{name}`", allowed, default, meaning


def sections():
    users = defaultdict(list, {("", Config): list(TASKS)})
    for task in TASKS:
        for group in groups(find_system(task).config_class):
            users[group].append(task)
    return sorted(users.items(), key=lambda item: item[0][0])


def reference():
    parts = [HEAD]
    for (path, kind), tasks in sections():
        table, name = list(rows(kind)), chosen_name(kind)
        if not (table or name):
            continue
        title = f"`{path}`" if path else "The top level"
        title += f", with `name: {name}`" if name else ""
        title += f" ({', '.join(tasks)})" if len(tasks) < len(TASKS) else ""
        header = [("Setting", "Values", "Default", "Meaning"), ("---",) * 4] if table else []
        lines = "".join(f"| {' | '.join(row)} |\n" for row in (*header, *table))
        parts.append(f"## {title}\n\n{lines or 'It has no other settings.' + chr(10)}")
    return "\n".join(parts)


if __name__ == "__main__":
    print(reference(), end="")
