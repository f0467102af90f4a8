"""The default of every setting, for each task and each named choice."""

from pydantic_core import to_jsonable_python

from pyspeech.experiment.registry import TASKS, find_system, make_config
from pyspeech.tasks.base.text import TextConfig
from settings_reference import chosen_name, groups, kinds_in

# Validators fill in some defaults, which depend on other settings.
_SPARSE = {
    **{task: {"task": task} for task in TASKS},
    "events": {"task": "events", "events": {"classes": ["a"]}},
    "ge2e": {"task": "speaker", "loss": {"name": "ge2e"}, "groups": {}, "windows": {}},
    "newbob on a loss": {"task": "asr", "schedule": {"metric": "loss"}},
    "Kaldi's newbob": {"schedule": {"rule": "kaldi"}},
}


def _flat(name, value):
    if isinstance(value, dict) and value:
        for key, inner in value.items():
            yield from _flat(f"{name}.{key}".lstrip("."), inner)
    else:
        yield name, value


def _declared(kind):
    for name, field in kind.model_fields.items():
        if not field.is_required():
            default = field.get_default(call_default_factory=True)
            # Of a group, only the choice counts here: its settings have their own entry.
            if default is None or not kinds_in(field.rebuild_annotation()):
                yield name, to_jsonable_python(default)
            elif hasattr(default, "name"):
                yield f"{name}.name", default.name


def _resolved(values):
    return dict(_flat("", make_config(values, "settings").model_dump(mode="json")))


def defaults():
    """Such as `{"asr model=tdnn": {"width": 256}}`."""
    found = {f"filled in for {name}": _resolved(values) for name, values in _SPARSE.items()}
    classes = {task: find_system(task).config_class for task in TASKS} | {"text": TextConfig}
    for task, config in classes.items():
        for path, kind in groups(config):
            choice = f"={chosen_name(kind)}" if chosen_name(kind) else ""
            found[f"{task} {path or 'top'}{choice}"] = dict(_declared(kind))
    for settings in found.values():
        settings.pop("version", None)
    return found
