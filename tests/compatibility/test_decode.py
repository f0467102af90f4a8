"""`run.sh --decode` with a release's experiment of each task, within the test's own process."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import inline
from pyspeech.errors import UserError
from pyspeech.experiment.registry import open_experiment
from pyspeech.kaldi.datadir import DataDir
from pyspeech.stages import decode
from pyspeech.stages.features import FeatureStage
from pyspeech.stages.score import ScoreStage
from pyspeech.stages.stage import Stage
from recipes import results
from shell_recipe import begin_in


@pytest.fixture
def run(frozen, monkeypatch):
    def run_stage(number, folder, resources):
        kind = {1: FeatureStage, 5: ScoreStage}[number]
        kind.of(open_experiment(folder), resources).run_shipped_script()

    def run(name, *options):
        with (frozen / "custom/exp" / name / "lock").open("a") as lock:
            begin_in(frozen / "custom", f"--exp=exp/{name}", f"--lock={lock.fileno()}", *options)
        return frozen / "custom/exp" / name

    monkeypatch.setattr(Stage, "submit", inline._submit)
    monkeypatch.setattr(decode, "_run_stage", run_stage)
    monkeypatch.setattr(ScoreStage, "write_report", lambda *_: None)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    return run


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {
        path: path.read_bytes() for path in files if "decode" not in path.relative_to(folder).parts
    }


@pytest.mark.parametrize("name", ["hybrid", "joint", "events", "speaker", "tts"])
def test_a_copy_of_the_test_set_gets_the_test_sets_result_and_nothing_changes(frozen, run, name):
    shutil.copytree(frozen / "custom/data/test", frozen / "my calls")
    experiment = frozen / "custom/exp" / name
    (experiment / "lock").touch()
    before = contents(experiment)
    run(name, f"--decode={frozen}/my calls", "--nj=2")
    found, expected = results(experiment / "decode/my_calls"), results(experiment)["test"]
    metric = next(iter(expected))
    assert list(found) == ["test"]
    assert found["test"][metric] == pytest.approx(expected[metric], abs=0.1)
    assert contents(experiment) == before


def test_decoding_needs_no_training_data_and_redoes_only_what_changed(frozen, run):
    data = DataDir.read(frozen / "custom/data/test")
    shutil.rmtree(frozen / "custom/data")
    speech = frozen / "speech"
    relative = {key: str(Path(place).relative_to(speech)) for key, place in data.wav.items()}
    data = replace(data, wav=relative)
    replace(data, text=None).write(speech / "new")
    folder = run("hybrid", f"--decode={speech}/new") / "decode/new"
    hypotheses = folder / "test/hyp.txt"
    assert results(folder) == {}
    assert len(hypotheses.read_text().splitlines()) == len(data.utt2spk)

    written = hypotheses.stat().st_mtime_ns
    run("hybrid", f"--decode={speech}/new")
    assert hypotheses.stat().st_mtime_ns == written

    data.subset(data.utterances[:1]).write(speech / "new")
    run("hybrid", f"--decode={speech}/new", "--set=score.unit=characters")
    assert len(hypotheses.read_text().splitlines()) == 1
    assert next(iter(results(folder)["test"])) == "cer"


def test_what_cannot_be_decoded_is_refused(frozen, run):
    DataDir({"u": "s"}).write(frozen / "silent")
    for options, message in [
        (["--decode=nowhere"], "--decode nowhere does not exist"),
        (["--decode=../silent"], "has no wav.scp"),
        (["--decode=data/test", "--set=decode.beam=3"], "leave out --set decode.beam=3"),
    ]:
        with pytest.raises(UserError, match=message):
            run("hybrid", *options)
    assert not (frozen / "custom/exp/hybrid/decode").exists()


def test_imported_text_is_compared_with_normalised_words(frozen, run):
    data = DataDir.read(frozen / "custom/data/test")
    replace(data, text={key: text.upper() for key, text in data.text.items()}).write(frozen / "new")
    shutil.copy(frozen / "new/text", frozen / "new/utt2raw")
    experiment = run("hybrid", f"--decode={frozen}/new")
    assert results(experiment / "decode/new")["test"]["wer"] == results(experiment)["test"]["wer"]
