import codecs
from pathlib import Path

import pytest

from pyspeech.configuration import differences, override, read_yaml, write_yaml
from pyspeech.errors import UserError
from pyspeech.experiment.registry import make_config
from pyspeech.nn.encoders.settings import FeedForwardSettings

CLEAN = (
    "# réglages\ntrain:\n  learning_rate: 1e-3\n  batch_size: 8\nfeatures:\n  speeds: [0.9, 1]\n"
)
SHIPPED = sorted(Path(__file__).parents[1].glob("egs/*/conf/*.yaml"))


def load(tmp_path, content=b"seed: 0", *assignments):
    path = tmp_path / "a.yaml"
    path.write_bytes(content)
    values = read_yaml(path)
    for assignment in assignments:
        values = override(values, assignment)
    return make_config(values, path.name, tmp_path)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", " \t\n\n").rstrip().encode(),
        CLEAN.replace("  ", "\t").encode(),
        CLEAN.replace(" ", "\N{NO-BREAK SPACE}").encode(),
        f"---\n{CLEAN}targets:\n".encode(),
    ],
)
def test_yaml_reads_alike_however_it_was_saved(tmp_path, content):
    config = load(tmp_path, content)
    assert (config.train.learning_rate, config.train.batch_size) == (0.001, 8)
    assert config.features.speeds == (0.9, 1.0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "train: {learning_rat: 1}",
            "train.learning_rat: no such setting; did you mean learning_rate",
        ),
        ("shedule: {}", "shedule: no such setting; did you mean schedule"),
        ("model: {name: convolutional, widht: 3}", "model.widht: .* did you mean width"),
        ("model: {name: convolution}", "model: convolution is unknown; did you mean convolutional"),
        ("model: {name: 'nowhere:Net'}", "cannot load nowhere:Net"),
        ("model: {name: 'pathlib:Path'}", "must be a subclass of EncoderSettings"),
        ("task: hybird", "task: hybird is unknown; did you mean hybrid"),
        ("train: {batch_size: 0}", "train.batch_size: should be greater than or equal to 1, not 0"),
        ("train:\n  learning_rate: 0,1", "train.learning_rate: should be a valid number"),
        ("train: {learning_rate: .nan}", "train.learning_rate: should be a finite number"),
        ("train: 3", "train: expected a group of settings, not 3"),
        ("schedule: {rule: newbob}", "should be 'nerv' or 'kaldi', not 'newbob'"),
        ("schedule: {metric: acuracy}", "schedule.metric: did you mean accuracy"),
        ("schedule: {warmup_iterations: 2}", "must not exceed keep_rate_iterations"),
        ("targets: {lexicon: none.txt}", "targets.lexicon: none.txt does not exist"),
        ("targets: {subsampling: 2}", r"model.subsampling \(1\) must be a multiple"),
        ("decode: {decoder: kaldi}", "set targets.alignments too"),
        ("targets: {num_pdfs: 9}", "num_pdfs has no effect without alignments"),
        ("features: {num_ceps: 20}", "num_ceps has no effect without the kind mfcc"),
        ("features: {kind: mfcc, use_power: false}", "use_power has no effect"),
        ("input: {cmvn: corpus, variance: false}", "variance has no effect"),
        ("train: {weight_noise_from: 3}", "has no effect without weight_noise"),
        ("version: 2\nnews: 1", "settings of version 2, .* upgrade pyspeech"),
        ("features: {kind: plp}", "only Kaldi computes PLP"),
        ("features: {frame_shift: 20}\ntargets: {alignments: .}", "a frame every 10 ms"),
        ("seed: 1\ntrain: {}\nseed: 2", "a.yaml, line 3: seed is set twice"),
        ("seed: 1\n  train: 2", "a.yaml, line 2: "),
        ("- seed", "expected lines of the form"),
        ("seed: !!python/object/apply:os.getpid []", "a.yaml, line 1: "),
    ],
)
def test_a_fault_names_its_setting(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        load(tmp_path, text.encode())


def test_a_hybrid_may_watch_a_further_dev_set(tmp_path):
    config = load(tmp_path, b"more_dev_sets: [noisy]", "schedule.metric=noisy/loss")
    assert config.schedule.metric == "noisy/loss"


def test_set_overrides_one_setting_and_keeps_its_neighbours(tmp_path):
    config = load(tmp_path, CLEAN.encode(), "train.learning_rate=2e-4", "features.speeds=[1, 1.1]")
    assert (config.train.learning_rate, config.train.batch_size) == (0.0002, 8)
    assert config.features.speeds == (1, 1.1)


@pytest.mark.parametrize("text", ["$(touch x)", "a: b #c", "<UNK>", "*", "2024-01-02", "no", "007"])
def test_text_given_to_set_stays_text(tmp_path, text):
    assert load(tmp_path, b"seed: 0", f"targets.unknown_word={text}").targets.unknown_word == text


@pytest.mark.parametrize("assignment", ["seed", "=3", "train..x=1", "seed.x=1"])
def test_a_malformed_set_is_refused(tmp_path, assignment):
    with pytest.raises(UserError, match="--set"):
        load(tmp_path, b"seed: 1", assignment)


class Wide(FeedForwardSettings):
    factor: int = 2


def test_a_model_of_ones_own_is_named_by_module_and_class(tmp_path):
    config = load(tmp_path, b"seed: 0", f"model.name={__name__}:Wide", "model.factor=3")
    assert isinstance(config.model, Wide)
    assert config.model_dump()["model"]["factor"] == 3


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: f"{path.parts[-3]}/{path.stem}")
def test_shipped_settings_are_valid_and_survive_being_stored(tmp_path, path, monkeypatch):
    monkeypatch.chdir(path.parents[1])
    config = make_config(read_yaml(path), path, Path.cwd())
    write_yaml(tmp_path / "config.yaml", config)
    assert make_config(read_yaml(tmp_path / "config.yaml"), path) == config


def test_differences_have_dotted_names():
    old, new = {"a": {"b": 1, "c": 2}, "d": 3}, {"a": {"b": 1, "c": 4, "e": 5}, "d": 3}
    assert list(differences(old, new)) == [("a.c", 2, 4), ("a.e", None, 5)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "expected lines of the form"),
        (b"train:\n\tpasses: 2\n  steps: 3", "tabs as in line 2"),
    ],
)
def test_an_empty_file_and_mixed_indentation_are_explained(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        load(tmp_path, content)


def _aliases(levels, width, form="[{}]"):
    rows = (
        f"a{n}: &a{n} " + form.format(", ".join([f"*a{n - 1}"] * width)) for n in range(1, levels)
    )
    return ["a0: &a0 {x: 1}", *rows]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (_aliases(9, 9), "over the limit of 1,000,000 characters"),
        (_aliases(7, 9, "{{<<: [{}]}}"), "over the limit of 1,000,000 characters"),
        (_aliases(60, 1), "deeper than the limit of 50"),
        (["a: " + "[" * 2000 + "]" * 2000], "deeper than the limit of 50"),
        (["a: &a [1, *a]"], r"the alias \*a is inside its own anchor"),
        (["a: &a {<<: *a}"], r"the alias \*a is inside its own anchor"),
    ],
    ids=["aliases", "merges", "chain", "brackets", "recursive", "recursive merge"],
)
def test_yaml_past_the_limits_is_refused(tmp_path, rows, message):
    (tmp_path / "a.yaml").write_text("\n".join(rows))
    with pytest.raises(UserError, match=rf"a\.yaml, line \d+: .*{message}"):
        read_yaml(tmp_path / "a.yaml")
    with pytest.raises(UserError, match=message) as refusal:
        override({}, "train={" + ", ".join(rows) + "}")
    assert len(str(refusal.value)) < 300


@pytest.mark.parametrize("assignment", ["a." * 2000 + "a=1", "a= " + "[" * 2000], ids=len)
def test_an_assignment_past_the_limit_is_refused(assignment):
    with pytest.raises(UserError, match="deeper than the limit of 50"):
        override({}, assignment)


def test_anchors_and_merges_work(tmp_path):
    (tmp_path / "a.yaml").write_text(
        "a: &a {x: 1, y: 2}\nb: {inner: &b {<<: *a, y: 3}}\nc: {<<: *b, z: *a}\n"
    )
    assert read_yaml(tmp_path / "a.yaml") == {
        "a": {"x": 1, "y": 2},
        "b": {"inner": {"x": 1, "y": 3}},
        "c": {"x": 1, "y": 3, "z": {"x": 1, "y": 2}},
    }
