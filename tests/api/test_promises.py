"""What docs/api.md promises. The three records beside this file may only ever be extended."""

import argparse
import ast
import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import pytest

from pyspeech import api, cli
from pyspeech.experiment.layout import Experiment
from pyspeech.experiment.registry import find_system, make_config
from pyspeech.settings import RENAMED
from pyspeech.stages import begin
from pyspeech.stages.infer import InferStage
from pyspeech.stages.options import Resources
from settings_reference import chosen_name, sections

HERE, ROOT = Path(__file__).parent, Path(__file__).parents[2]
MODULES = [
    "pyspeech.api",
    *(each.name for each in pkgutil.iter_modules(api.__path__, "pyspeech.api.")),
]
PUBLIC = {f"{m}.{name}" for m in MODULES for name in importlib.import_module(m).__all__}


def record(name):
    lines = (HERE / name).read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def find(name):
    """An object; or for an attribute that only instances have, None."""
    owner, _, member = name.rpartition(".")
    found = pkgutil.resolve_name(owner)
    if hasattr(found, member):
        return getattr(found, member)
    bases = [base for base in found.__mro__ if base.__module__.startswith("pyspeech")]
    declared = any(member in inspect.get_annotations(base) for base in bases)
    assigned = re.search(rf"self\.{member}\b.* = ", "".join(map(inspect.getsource, bases)))
    assert declared or assigned, f"{name} is gone"
    return None


def parameters(function):
    """Such as `["model", "*", "channel=None"]`."""
    signature = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    text = str(inspect.Signature([p for p in bare if p.name != "self"]))
    return re.findall(r"[^ ,][^,]*", text[1:-1])


def accepts(now, before):
    """Whether each call that fitted the old parameters means the same to the new."""
    (places, names), (old_places, old_names) = (
        (each[: each.index("*")], each[each.index("*") + 1 :]) if "*" in each else (each, [])
        for each in (now, before)
    )
    return (
        places[: len(old_places)] == old_places
        and set(old_names) <= set(names)
        and all("=" in parameter for parameter in {*now} - {*before, "*"})
    )


@pytest.mark.parametrize(
    ("now", "fits"),
    [
        ("a b=1 * c=2", True),
        ("a b=1 d=0 * e=0 c=2", True),
        ("a d=0 b=1 * c=2", False),
        ("a b=2 * c=2", False),
        ("a b=1 * c=2 d", False),
        ("a b=1", False),
    ],
)
def test_a_signature_may_only_gain_optional_parameters(now, fits):
    assert accepts(now.split(), ["a", "b=1", "*", "c=2"]) == fits


def test_every_recorded_name_is_there_with_its_parameters():
    for line in record("names.txt"):
        name, called, before = line.removesuffix(" abstract").removesuffix(")").partition("(")
        found = find(name)
        if called:
            now = parameters(found)
            # A parameter may be renamed if its former name is still taken as a keyword.
            function = found.__init__ if inspect.isclass(found) else found
            for former, new in getattr(function, "new_names", {}).items():
                before = re.sub(rf"\b{former}\b", new, before)
            assert accepts(now, re.findall(r"[^ ,][^,]*", before)), f"{line} now takes {now}"


def test_every_public_name_is_recorded_and_documented():
    recorded = {re.match(r"[\w.]+", line)[0] for line in record("names.txt")}
    assert {name for name in recorded if name.rpartition(".")[0] in MODULES} == PUBLIC
    page = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    quoted = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", page))))
    assert [name for name in sorted(recorded) if name.rpartition(".")[2] not in quoted] == []


def test_a_subclass_need_write_no_more_than_it_had_to():
    required = {
        f"{name}.{method}"
        for name in PUBLIC
        for method in getattr(find(name), "__abstractmethods__", ())
    }
    lines = record("names.txt")
    assert required <= {line.partition("(")[0] for line in lines if line.endswith(" abstract")}


def options():
    """Each command with its options and their choices."""

    def within(name, parser):
        words = []
        for action in parser._actions:
            if action.nargs == argparse.PARSER:
                for inner, command in action.choices.items():
                    yield from within(f"{name} {inner}", command)
            elif action.dest != "help":
                for flag in action.option_strings:
                    words += [flag, *(f"{flag}={choice}" for choice in action.choices or ())]
        yield name, words

    for name in cli.COMMANDS:
        parser = argparse.ArgumentParser()
        importlib.import_module(f"pyspeech.cli.{name.replace('-', '_')}").add_arguments(parser)
        yield from within(f"pyspeech {name}", parser)
    yield from within("script begin", begin.command_line())
    yield from within("script stage", InferStage.command_line())


def settings():
    """Each group of settings, for the tasks that have it, with its names."""
    for (path, kind), tasks in sections():
        name = chosen_name(kind)
        for task in tasks if path or kind.__name__ != "Config" else ():
            yield (
                f"{task} {path or 'top'}{f'={name}' if name else ''}",
                [*kind.model_fields, *RENAMED.get(path, ())],
            )


@pytest.mark.parametrize("present", [options, settings])
def test_no_recorded_option_or_setting_is_gone(present):
    now = dict(present())
    for line in record(f"{present.__name__}.txt"):
        owners, _, words = line.partition(":")
        first, _, rest = owners.partition(" ")
        for owner in (f"{each} {rest}" for each in first.split(",")):
            assert owner in now, f"{owner} is gone"
            assert not (gone := {*words.split()} - {*now[owner]}), f"{owner} has lost {gone}"


def test_shared_work_keeps_its_folders_so_that_an_upgrade_redoes_none():
    values = {"features": {"speeds": [0.9, 1.0, 1.1]}, "targets": {"max_states": 400}}
    experiment = Experiment(Path("exp/a"), make_config(values, "conf"))
    assert experiment.features == Path("data/fbank-6186eec2")
    assert find_system("hybrid")(experiment).targets == Path("data/targets/hybrid-909b8a8a")


def test_a_system_may_name_its_jobs_as_a_stage_names_its_own():
    class Own(find_system("hybrid")):
        def run(self, job): ...

    stage = InferStage(Experiment(Path("exp/a"), make_config({}, "conf")), Resources())
    stage.system = Own(stage.experiment)
    assert stage.find_work(stage.name_work(stage.system.run), None) == stage.system.run


def imports(code):
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{each.name}" for each in node.names)
        elif isinstance(node, ast.Import):
            yield from (each.name for each in node.names)


def internal(names):
    return [
        name for name in names if name.startswith("pyspeech.") and name not in {*MODULES, *PUBLIC}
    ]


def test_what_users_copy_imports_only_public_names():
    scripts = [*ROOT.glob("egs/*/*.py"), *ROOT.glob("egs/*/local/*.py"), *ROOT.glob("utils/*.py")]
    names = [name for path in scripts for name in imports(path.read_text(encoding="utf-8"))]
    for path in (*ROOT.glob("egs/*/*.sh"), *ROOT.glob("utils/*.sh")):
        names += re.findall(r"pyspeech\.[\w.]*\w", path.read_text(encoding="utf-8"))
    assert "pyspeech.api.recipes.DataStage" in names
    assert internal(names) == []


def test_the_manual_uses_only_public_names():
    pages = {ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("egs/*/README.md")}
    names = []
    for page in pages - {ROOT / "docs/architecture.md"}:
        text = page.read_text(encoding="utf-8")
        names += re.findall(r"`(pyspeech\.[\w.]+)", text)
        for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
            names += imports(code)
    assert "pyspeech.api.models.Transcriber" in names
    assert internal(names) == []
