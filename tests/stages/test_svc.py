"""egs/svc through every stage, on a generated tree of its layout, and `pyspeech detect`."""

import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy import signal

from inline import run_inline
from pyspeech import cli
from pyspeech.errors import UserError
from pyspeech.experiment.final import MODEL, MODEL_FILE
from pyspeech.experiment.layout import Experiment
from pyspeech.experiment.registry import make_config
from pyspeech.kaldi.ctm import read_ctm
from pyspeech.kaldi.tables import read_table
from pyspeech.tasks.events import detector
from pyspeech.tasks.events.system import EventsSystem
from recipes import Recipe, history, results

HEADER = "Sample, original_spk, gender, original_time, type_voc, start_voc, end_voc\n"
RATE = 16000
PITCHES = {"laughter": 3000, "filler": 500}
TINY = (
    "features={num_mel_bins: 16, speeds: [1.0]}",
    "augment={}",
    "model={name: tdnn, subsampling: 4, width: 24, contexts: [[-2, 0, 2], [-1, 0, 1], [-3, 0, 3]]}",
    "train={optimizer: adam, learning_rate: 1e-2, batch_size: 600, steps: 80}",
    "schedule={name: cosine, steps: 240, max_iterations: 3}",
)
OPTIONS = [f"--set={each}" for each in TINY]


def sound(events, seconds, random):
    """Noise, with a tone for each (type, start, end)."""
    times = np.arange(seconds * RATE) / RATE
    samples = random.normal(0, 0.02, len(times))
    for kind, start, end in events:
        samples += 0.3 * np.sin(2 * np.pi * PITCHES[kind] * times) * (start < times) * (times < end)
    return samples


def write_corpus(folder):
    (folder / "data").mkdir(parents=True)
    random, lines = np.random.default_rng(0), [HEADER]
    for number in range(60):
        starts = np.sort(random.choice([0.4, 1.2, 2.0], number % 4, replace=False))
        events = [(random.choice(list(PITCHES)), start, start + 0.3) for start in starts]
        soundfile.write(folder / f"data/S{number:04d}.wav", sound(events, 3, random), RATE)
        triples = "".join(f",{kind},{start:.3f},{end:.3f}" for kind, start, end in events)
        lines.append(f"S{number:04d},F{number // 6:02d}-R,F,{number * 11.5}{triples}\n")
    (folder / "labels.txt").write_text("".join(lines))
    return folder


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("svc")
    recipe = Recipe.copy("svc", folder / "ma recette é")
    recipe.run("--corpus", write_corpus(folder / "corpus"), "--stop-stage", 0)
    conf = (recipe.folder / "conf/events.yaml").read_text()
    run_inline(recipe.folder, "events", conf, *TINY, jobs=2)
    return recipe


@pytest.fixture(scope="module")
def read():
    return runpy.run_path(str(Path(__file__).parents[2] / "egs/svc/local/0_data.py"))["read"]


def with_labels(folder, lines):
    (folder / "data").mkdir()
    for name in ("S0001.wav", "S0002.wav"):
        (folder / "data" / name).touch()
    (folder / "labels.txt").write_text(HEADER + lines)
    return folder


def test_a_transcript_lists_the_events_in_order_with_the_gaps(tmp_path, read):
    lines = "S0001,F01-R,F,3.1,filler,5,5.5,laughter,0.1,1,laughter,5.6,11,,,\r\nS0002,M02-C,M,9\n"
    data, times = read(with_labels(tmp_path, lines))
    assert data.text == {"F01-R-S0001": "laughter other filler laughter", "M02-C-S0002": "other"}
    assert [(e.start, e.end) for e in times["F01-R-S0001"]] == [(0.1, 1), (5, 5.5), (5.6, 11)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("S0002,F01,F,1,filler,2", "then triples of"),
        ("S0002,F01,F,1,cough,2,3", "expected laughter or filler"),
        ("S0002,F01,F,1,filler,3,2", "a later end, found filler,3,2"),
        ("S0002,F01,F,1,filler,2s,3", "2s"),
        ("S0001,F01,F,1", "S0001 is listed twice"),
        ("S0003,F01,F,1", "there is no data/S0003.wav"),
    ],
)
def test_a_faulty_label_is_named_by_its_line(tmp_path, read, line, message):
    with pytest.raises(UserError, match=f"labels.txt, line 3: .*{message}"):
        read(with_labels(tmp_path, f"S0001,F01,F,0\n{line}\n"))


def test_the_sets_are_valid_and_share_no_speaker(recipe):
    folders = [recipe.folder / "data" / name for name in ("train", "dev", "test")]
    assert [cli.main(["data", "validate", str(folder)]) for folder in folders] == [0, 0, 0]
    speakers = [speaker for folder in folders for speaker in read_table(folder / "spk2utt")]
    assert sorted(speakers) == [f"F{number:02d}-R" for number in range(10)]


def test_events_are_learned_from_their_order_and_found_at_their_times(recipe):
    experiment = recipe.folder / "exp/events"
    watched, metrics = [line["cv"] for line in history(experiment)], results(experiment)
    assert watched[0] < 50
    assert metrics["dev"]["f_measure"] == pytest.approx(max(watched))
    test, true = metrics["test"], (recipe.folder / "data/test/ctm").read_text()
    assert min(test["f_measure"], test["by_time"]["f_measure"]) > 90
    for name, counts in test["classes"].items():
        assert counts["hits"] + counts["misses"] == true.count(name)
    assert (
        read_table(experiment / "test/hyp.txt").keys()
        == read_table(recipe.folder / "data/test/text").keys()
    )


def test_other_reference_times_are_scored_without_retraining(recipe, tmp_path):
    shutil.copytree(recipe.folder / "exp/events", recipe.folder / "exp/late")
    rows = (line.split() for line in (recipe.folder / "data/test/ctm").read_text().splitlines())
    (tmp_path / "late").write_text("".join(f"{r[0]} 1 9 0.3 {r[4]}\n" for r in rows))
    late = f"score.ctm.test={tmp_path / 'late'}"
    output = recipe.run("--exp", "exp/late", "--stage", 4, *OPTIONS, "--set", late)
    assert "Stage 4 (infer): finished earlier" in output
    before, after = (results(recipe.folder / "exp" / name) for name in ("events", "late"))
    assert after["test"]["by_time"]["f_measure"] == 0
    assert after["test"]["classes"] == before["test"]["classes"]
    assert after["dev"] == before["dev"]


def test_a_class_that_training_never_sees_is_refused(recipe, monkeypatch):
    monkeypatch.chdir(recipe.folder)
    config = make_config({"task": "events", "events": {"classes": ["LAUGHTER", "filler"]}}, "conf")
    with pytest.raises(UserError, match=r"never has LAUGHTER; .* such as other"):
        EventsSystem(Experiment(Path("exp/wrong"), config)).make_targets(queue=None)


def test_a_moved_model_times_the_events_of_a_long_recording(recipe, tmp_path, capsys):
    model = shutil.copytree(recipe.folder / "exp/events/final", tmp_path / "mon modèle")
    # One of them lies across the end of the first window, at 15 s.
    events = [(list(PITCHES)[n % 3 % 2], 0.9 + 2 * n, 1.2 + 2 * n) for n in range(20)]
    samples = signal.resample_poly(sound(events, 41, np.random.default_rng(1)), 3, 1)
    padded = np.pad(samples, 10 * 3 * RATE)  # With 10 s of digital silence on each side.
    soundfile.write(tmp_path / "a call.flac", padded, 3 * RATE)
    soundfile.write(tmp_path / "silence.wav", np.zeros(RATE), RATE)
    command = ["detect", str(model), str(tmp_path / "silence.wav"), str(tmp_path / "a call.flac")]
    assert cli.main(command) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert [(row[0], row[3]) for row in rows] == [("a_call", kind) for kind, _, _ in events]
    for row, (_, start, end) in zip(rows, events, strict=True):
        assert start - 0.25 <= float(row[1]) - 10 < float(row[2]) - 10 <= end + 0.25

    assert cli.main([*command, "--format", "ctm"]) == 0
    (tmp_path / "ctm").write_text(capsys.readouterr().out)
    ends = [event.end for event in read_ctm(tmp_path / "ctm")["a_call"]]
    assert ends == [float(row[2]) for row in rows]


def test_too_long_a_file_or_another_kind_of_model_is_refused(recipe, tmp_path, monkeypatch, capsys):
    clip = str(recipe.folder.parent / "corpus/data/S0001.wav")
    monkeypatch.setattr(detector, "MAX_FRAMES", 200)
    assert cli.main(["detect", str(recipe.folder / "exp/events"), clip]) == 1
    config = make_config({"task": "asr"}, "conf").model_dump(mode="json")
    MODEL.write(tmp_path / MODEL_FILE, {"config": config})
    assert cli.main(["detect", str(tmp_path), clip]) == 1
    errors = capsys.readouterr().err
    assert "longer than the 2 s" in errors and "the task asr, which gives no events" in errors


def test_detect_sorts_ctm_and_names_the_channel(recipe, tmp_path, capsys):
    samples = sound([("filler", 0.9, 1.2)], 3, np.random.default_rng(0))
    files = [str(tmp_path / name) for name in ("b.wav", "a.wav")]
    for file in files:
        soundfile.write(file, np.column_stack([0 * samples, samples]), RATE)
    model = str(recipe.folder / "exp/events")
    assert cli.main(["detect", model, *files, "--format", "ctm", "--channel", "1"]) == 0
    assert [line[:3] for line in capsys.readouterr().out.splitlines()] == ["a 2", "b 2"]


def test_stage_4_places_events_in_the_files_of_the_table(recipe, tmp_path):
    folder = shutil.copytree(recipe.folder, tmp_path / "recipe", symlinks=True)
    keys = list(read_table(folder / "data/test/wav.scp"))
    # The later an utterance's id, the earlier its file.
    files = {key: f"file{len(keys) - number:02}" for number, key in enumerate(keys)}
    tables = {
        "segments": "".join(f"{key} {key} 0.2 3\n" for key in keys),
        "reco2file_and_channel": "".join(f"{key} {files[key]} B\n" for key in keys),
    }
    for name, table in tables.items():
        (folder / "data/test" / name).write_text(table)
    conf = (folder / "conf/events.yaml").read_text()
    test = run_inline(folder, "events", conf, *TINY, jobs=2) / "test"
    expected = sorted(
        f"{files[key]} B {event.start + 0.2:.3f}"
        for key, events in read_ctm(test / "hyp.ctm").items()
        for event in events
    )
    lines = (test / "recordings.ctm").read_text().splitlines()
    assert lines and [line.rsplit(" ", 3)[0] for line in lines] == expected
