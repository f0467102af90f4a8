"""A release's settings keep their defaults, and its copied configurations stay valid."""

import json
import sys

import setting_defaults
from pyspeech.configuration import read_yaml
from pyspeech.experiment.registry import make_config
from pyspeech.settings import RENAMED


def current_name(name):
    group, dot, key = name.rpartition(".")
    return group + dot + RENAMED.get(group or "train", {}).get(key, key)


def test_no_default_has_changed(release):
    recorded, now = json.loads((release / "defaults.json").read_text()), setting_defaults.defaults()
    changes = [
        f"{group}: {name} was {before!r}, and is {after!r}"
        for group, settings in recorded.items()
        for name, before in settings.items()
        if (after := now.get(group, {}).get(current_name(name), "gone")) != before
    ]
    assert not changes, (
        "A default must never change. Fingerprints leave out defaults, so features and targets "
        "made with the old value would be reused, and copied configurations rely on the old "
        "value. Put the new one in the shipped configurations instead.\n" + "\n".join(changes)
    )


def test_every_copied_configuration_is_valid(frozen, monkeypatch):
    paths = sorted(frozen.glob("*/conf/*.yaml"))
    assert paths
    monkeypatch.syspath_prepend(frozen / "g2p")
    # The recipe's own code is imported by this name, which other tests use too.
    modules = ("local", "local.task")
    for name in modules:
        monkeypatch.delitem(sys.modules, name, raising=False)
    try:
        for path in paths:
            values = read_yaml(path)
            assert make_config(values, path).task == values.get("task", "hybrid")
    finally:
        for name in modules:
            sys.modules.pop(name, None)
