"""Versioned records: earlier versions are migrated, and damage differs from a later version."""

import json
import math
from dataclasses import asdict, dataclass

import pytest
import torch

from pyspeech.api import UserError
from pyspeech.api.models import Transcriber
from pyspeech.engine.checkpoints import load_tensors, save_tensors
from pyspeech.experiment import registry
from pyspeech.experiment.config import SETTINGS
from pyspeech.storage import records
from pyspeech.storage.records import Damaged, Format, TooNew

FIRST = Format("clip", 1)
SECOND = Format("clip", 2, (lambda old: {"frames": old["count"]},))
THIRD = Format("clip", 3, (*SECOND.migrations, lambda old: {"seconds": old["frames"] / 100}))


@dataclass(frozen=True)
class Span:
    start: float
    end: float


@dataclass(frozen=True)
class Clip:
    name: str
    spans: tuple[Span, ...] = ()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "clip.json"


@pytest.mark.parametrize(
    ("kind", "fields"),
    [(FIRST, {"count": 250}), (SECOND, {"frames": 250}), (THIRD, {"seconds": 2.5})],
)
def test_each_earlier_version_is_migrated_and_its_file_is_left_alone(path, kind, fields):
    kind.write(path, fields)
    written = path.read_bytes()
    assert THIRD.read(path) == {"seconds": 2.5}
    assert path.read_bytes() == written
    save_tensors(path, kind, fields)
    assert load_tensors(path, THIRD) == {"seconds": 2.5}


@pytest.mark.parametrize(("version", "migrations"), [(0, 0), (1, 1), (2, 0), (3, 1)])
def test_a_format_needs_one_migration_for_each_earlier_version(version, migrations):
    with pytest.raises(ValueError, match="needs a migration from each earlier version"):
        Format("clip", version, (dict,) * migrations)


def test_a_later_version_is_refused_and_is_not_damage(path):
    THIRD.write(path, {"seconds": 2.5})
    with pytest.raises(TooNew, match=r"clip.json: clip of version 3, .* upgrade pyspeech") as error:
        SECOND.read_as(path, Clip)
    assert not isinstance(error.value, Damaged)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the file is empty"),
        (b"\0" * 64, "not JSON"),
        (b"\xff\xfe\xfd", "not JSON"),
        (b"[]", "not a pyspeech clip"),
        (b'{"format": "stamp", "version": 9}', "not a pyspeech clip"),
        (b'{"format": "clip"}', "its version is None"),
        (b'{"format": "clip", "version": "1"}', "its version is '1'"),
        (b'{"format": "clip", "version": 0}', "its version is 0"),
        (b'{"format": "clip", "version": 1}', "its fields do not fit version 1"),
        (b'{"format": "clip", "version": 2, "frames": "many"}', "do not fit version 2"),
    ],
)
def test_damage_is_named_with_the_file(path, content, message):
    path.write_bytes(content)
    with pytest.raises(Damaged, match=f"clip.json: .*{message}"):
        THIRD.read(path)


def test_a_file_cut_anywhere_is_damaged(path):
    whole = json.dumps(FIRST.tag({"name": "é"}), ensure_ascii=False).encode()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(Damaged):
            FIRST.read_as(path, Clip)


def test_a_dataclass_comes_back_as_it_was_written(path):
    clip = Clip("a path that is not UTF-8: \udcff", (Span(0, 1.5), Span(2, math.inf)))
    FIRST.write(path, asdict(clip))
    assert FIRST.read_as(path, Clip) == clip


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "name is missing"),
        ({"name": None}, "name should be a valid string"),
        ({"name": "a", "span": []}, "span is unknown"),
        ({"name": "a", "spans": [{"start": 0}]}, "spans.0.end is missing"),
        ({"name": "a", "spans": [{"start": 0, "end": []}]}, "spans.0.end should be a valid number"),
    ],
)
def test_a_missing_unknown_or_mistyped_field_is_damage(path, fields, message):
    FIRST.write(path, fields)
    with pytest.raises(Damaged, match=rf"clip.json: a damaged clip \({message}\)"):
        FIRST.read_as(path, Clip)


def test_a_dataclass_may_hold_tensors():
    @dataclass
    class Layer:
        weight: torch.Tensor

    weight = torch.ones(2)
    assert FIRST.build(Layer, {"weight": weight}, "model.pt").weight is weight
    with pytest.raises(Damaged, match="weight should be an instance of Tensor"):
        FIRST.build(Layer, {"weight": [1, 1]}, "model.pt")


@pytest.mark.parametrize("name", records.TENSOR_FORMATS)
def test_a_tensor_file_is_read_by_the_format_that_it_names(name):
    kind, _ = records.untag_any({"format": name, "version": 1, "weights": {}}, "model.pt")
    assert kind.name == name
    with pytest.raises(TooNew, match="upgrade pyspeech"):
        records.untag_any({"format": name, "version": kind.version + 1}, "model.pt")


@pytest.mark.parametrize(
    ("record", "error"), [([], Damaged), ({"weights": {}}, Damaged), ({"format": "new"}, TooNew)]
)
def test_a_tensor_file_of_no_known_format_is_refused(record, error):
    with pytest.raises(error, match=r"model\.pt"):
        records.untag_any(record, "model.pt")


@pytest.mark.parametrize("version", [{}, {"version": 1}])
def test_settings_are_migrated_and_those_without_a_version_are_the_first(monkeypatch, version):
    second = Format("settings", 2, (lambda old: {"seed": old["random"]},))
    monkeypatch.setattr(registry, "SETTINGS", second)
    assert registry.make_config({"random": 7, **version}, "conf").seed == 7


def test_settings_are_written_with_their_formats_version():
    assert registry.make_config({}, "conf").model_dump()["version"] == SETTINGS.version


@pytest.mark.parametrize("version", [0, "one", None])
def test_a_version_of_settings_that_is_no_count_is_refused(version):
    with pytest.raises(UserError, match="conf: version: should be a whole number"):
        registry.make_config({"version": version}, "conf")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty.* Copy the model again"),
        ('{"format": "model", "version": 1}', "holds no settings.* Copy the model again"),
        ('{"format": "model", "version": 1, "config": {"version": 99}}', "upgrade pyspeech$"),
    ],
)
def test_a_model_whose_settings_cannot_be_read_says_what_to_do(tmp_path, content, message):
    (tmp_path / "model.json").write_text(content)
    with pytest.raises(UserError, match=message):
        Transcriber(tmp_path)
