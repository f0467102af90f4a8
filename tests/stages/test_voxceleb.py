"""egs/voxceleb on a generated tree of its layout, and the commands on the model that it trains."""

import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

import voices
from inline import run_inline
from pyspeech import cli
from pyspeech.api.models import Verifier
from pyspeech.errors import UserError
from pyspeech.experiment.registry import open_experiment
from pyspeech.kaldi.archive import read_archive
from pyspeech.kaldi.datadir import DataDir
from pyspeech.tasks.speaker.system import SpeakerSystem
from recipes import Recipe, history, results

TINY = """
task: speaker
data: {dev_share: 0.34}
features: {num_mel_bins: 12, dither: 1.0}
vad: {energy_threshold: 5}
crops: {shortest: 20, longest: 40}
model: {width: 16, last_width: 16, dropout: 0.1}
input_statistics: 1
embedding_size: 8
train: {optimizer: adam, learning_rate: 1e-3, batch_size: 8, steps: 3}
schedule: {max_iterations: 2, keep_rate_iterations: 1, batch_growth: 0}
backend: {shrinkage: 1, scoring: plda, snorm: 4, statistics_weight: 0.5}
"""
SCRIPT = Path(__file__).parents[2] / "egs/voxceleb/local/0_data.py"


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return voices.write_voxceleb(tmp_path_factory.mktemp("vox céleb"))


@pytest.fixture(scope="module")
def experiment(tmp_path_factory, corpus):
    recipe = Recipe.copy("voxceleb", tmp_path_factory.mktemp("ma recette"))
    (recipe.folder / "conf/xvector.yaml").write_text(TINY)
    recipe.run("--corpus", corpus, "--stop-stage", 0)
    return run_inline(recipe.folder, "xvector", TINY, jobs=2)


@pytest.fixture
def system(experiment, monkeypatch):
    monkeypatch.chdir(experiment.parents[1])
    return SpeakerSystem(open_experiment(experiment))


def recordings(corpus, speaker):
    return sorted(map(str, corpus.glob(f"test/wav/id1000{speaker}/*/*.wav")))


def prepare(corpus, **settings):
    script = runpy.run_path(str(SCRIPT))
    stage = SimpleNamespace(corpus=corpus, settings=script["VoxCelebSettings"](**settings))
    return script["VoxCeleb"].prepare(stage)


def test_the_sets_are_valid_and_share_no_speaker(experiment):
    folders = [experiment.parents[1] / "data" / name for name in ("train", "dev", "test")]
    assert [cli.main(["data", "validate", str(folder)]) for folder in folders] == [0, 0, 0]
    train, dev, test = (DataDir.read(folder).speakers for folder in folders)
    assert (len(dev), sorted(train + dev) + test) == (2, [f"id1000{n}" for n in range(9)])


def test_every_stage_runs_and_the_corpus_list_gives_the_same_eer(experiment, corpus, capsys):
    assert [line["cv"] for line in history(experiment)] == [
        line["cv_figures"]["eer"] for line in history(experiment)
    ]
    dev, test = results(experiment).values()
    assert (dev["trials"], test["trials"], test["targets"]) == (28, 66, 18)
    assert test["eer"] < 20 and test["accuracy"] == 100
    assert test["threshold"] == dev["threshold"]
    files = corpus / "veri_test2.txt", experiment / "test/scores.txt"
    assert cli.main(["score", "eer", *map(str, files)]) == 0
    assert capsys.readouterr().out.startswith(f"%EER {test['eer']:.2f} [ 66 trials")


def test_the_same_audio_always_gives_the_same_embedding(experiment, corpus, tmp_path):
    moved = shutil.copytree(experiment / "final", tmp_path / "moved")
    first, *others = recordings(corpus, 6)
    found = []
    for model, files in ((experiment, [first]), (moved, [*others, first])):
        output = f"ark:{tmp_path}/vectors"
        assert cli.main(["embed", str(model), *files, "--output", output]) == 0
        found.append(list(read_archive(output))[-1][1].tolist())
    stored = dict(read_archive(f"scp:{experiment}/test/embeddings.scp"))
    assert found == [stored["id10006--xyz-00001"].tolist()] * 2


def test_verify_gives_the_recipes_score_and_decides_at_devs_threshold(experiment, capsys):
    dev, metrics = DataDir.read(experiment.parents[1] / "data/dev"), results(experiment)["dev"]
    assert metrics["eer"] == 0
    ann, bob = dev.spk2utt.values()
    questions = [ann[:2], [ann[0], bob[0]], ann]
    for names in questions:
        assert cli.main(["verify", str(experiment), *(dev.wav[name] for name in names)]) == 0
    answers = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert [answer[0] for answer in answers] == ["same", "different", "same"]
    rows = map(str.split, (experiment / "dev/scores.txt").read_text().splitlines())
    scores = {tuple(pair): float(score) for *pair, score in rows}
    for answer, pair in zip(answers[:2], questions[:2], strict=True):
        assert float(answer[2]) == pytest.approx(scores[tuple(pair)], abs=1e-4)
        assert float(answer[4]) == pytest.approx(metrics["threshold"], abs=1e-4)


def test_python_enrols_from_one_file_or_a_list_but_not_from_none(experiment, corpus):
    verifier, (first, second, *_) = Verifier(str(experiment)), recordings(corpus, 6)
    assert verifier.verify(first, second) == verifier.verify([Path(first)], second)
    with pytest.raises(UserError, match="give a recording of the speaker"):
        verifier.verify([], second)


@pytest.mark.parametrize(
    ("samples", "message"),
    [(0, "silent"), (16000, "silent"), (301 * 16000, "longer than the 300 s")],
)
def test_audio_that_cannot_be_embedded_leaves_nothing(
    experiment, corpus, tmp_path, capsys, samples, message
):
    soundfile.write(tmp_path / "bad.wav", np.zeros(samples, np.int16), 16000)
    files = [recordings(corpus, 6)[0], str(tmp_path / "bad.wav")]
    assert cli.main(["embed", str(experiment), *files, "--output", f"ark:{tmp_path}/out"]) == 1
    assert f"bad.wav: {message}" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_verify_needs_stage_4(experiment, corpus, tmp_path, capsys):
    shutil.copytree(experiment / "final", tmp_path / "final", ignore=lambda *_: ["verifier.json"])
    assert cli.main(["verify", str(tmp_path), *recordings(corpus, 6)]) == 1
    assert "Stage 4" in capsys.readouterr().err


def test_a_trial_naming_an_absent_utterance_is_found_before_training(experiment, tmp_path):
    listed = tmp_path / "trials"
    listed.write_text((experiment / "test/trials.txt").read_text() + "id10006--xyz-00001 no target")
    options = ["--stage", 2, "--exp", tmp_path / "exp", "--set", f"trials.lists.test={listed}"]
    assert f"{listed} names no, which" in Recipe(experiment.parents[1]).refuse(*options)
    assert not history(tmp_path / "exp")


def test_one_dev_speaker_is_refused(system, monkeypatch):
    utt2spk = {"train": {"a1": "a", "a2": "a", "b1": "b"}, "dev": {"c1": "c", "c2": "c"}}
    monkeypatch.setattr(system, "_utt2spk", utt2spk.get)
    with pytest.raises(UserError, match="data/dev needs two speakers or more"):
        system.make_targets(None)


def test_voxceleb2_is_trained_on_through_ffmpeg(tmp_path, monkeypatch):
    corpus = voices.write_voxceleb(tmp_path / "corpus", speakers=2, tested=2)
    with pytest.raises(UserError, match="every speaker"):
        prepare(corpus)
    with pytest.raises(UserError, match=r"list_test_all2\.txt is missing"):
        prepare(corpus, trials="list_test_all2.txt")
    for speaker in range(4):
        (folder := corpus / f"vox 2/dev/aac/id0000{speaker}/video").mkdir(parents=True)
        (folder / "00001.m4a").touch()
    (tmp_path / "data").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UserError, match="put ffmpeg on PATH"):
        prepare(corpus, voxceleb2=True)
    (tmp_path / "ffmpeg").touch(0o755)
    sets = prepare(corpus, voxceleb2=True)
    command = (sets["train"].wav | sets["dev"].wav)["id00003-video-00001"]
    assert command == f"ffmpeg -nostdin -v error -i '{folder}/00001.m4a' -f wav - |"


def test_a_channel_may_be_chosen_and_a_lower_rate_is_warned_of(
    experiment, corpus, tmp_path, capsys
):
    first, second, *_ = recordings(corpus, 6)
    samples, rate = soundfile.read(second)
    soundfile.write(tmp_path / "right.wav", np.c_[0 * samples, samples], rate)
    soundfile.write(tmp_path / "narrow.wav", samples[::2], rate // 2)
    command = ["verify", str(experiment), *[str(tmp_path / "right.wav")] * 2]
    assert cli.main(command) == 0
    assert "using channel 1 of 2-channel audio" in capsys.readouterr().err
    assert cli.main([*command, "--channel", "0"]) == 1
    assert cli.main(["verify", str(experiment), first, str(tmp_path / "narrow.wav")]) == 0
    assert "warning: resampling from 8000 Hz to 16000 Hz" in capsys.readouterr().err
