"""The task `asr` through stages 1 to 5, on words that are tones."""

import shutil
from contextlib import chdir

import numpy as np
import pytest
import soundfile
import torch

import tones
from inline import run_inline
from pyspeech import cli
from pyspeech.data.plans import validation_batches
from pyspeech.engine.checkpoint_triggers import StopRequest
from pyspeech.engine.checkpoints import load_any_tensors
from pyspeech.errors import UserError
from pyspeech.experiment.registry import make_config, open_experiment
from pyspeech.graphs import ngram
from pyspeech.kaldi.datadir import DataDir
from pyspeech.kaldi.tables import read_transcripts
from pyspeech.stages.options import Resources
from pyspeech.stages.train import TrainStage
from pyspeech.storage import locks
from pyspeech.tasks.asr.model import AsrModel
from pyspeech.tasks.asr.system import AsrSystem
from recipes import history, results
from tones import CTC

JOINT = ('decoder={"name": "recurrent", "width": 24, "location_reach": 12}', "loss.ctc_weight=0.4")
POOR = ("schedule.max_iterations=1", "train.passes=1", "schedule.keep_rate_iterations=1")


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("asr")
    tones.write_recipe_data(folder, train=8, dev=2, test=2, other=1, extra=1)
    return folder


@pytest.fixture(scope="module")
def joint(recipe):
    return run_inline(recipe, "joint", CTC, *JOINT)


@pytest.fixture(scope="module")
def poor(recipe):
    return run_inline(recipe, "poor", CTC, *JOINT, *POOR)


def hypotheses(experiment, name="test"):
    return read_transcripts(experiment / name / "hyp.txt")


def references(recipe, name="test"):
    return read_transcripts(recipe / "data" / name / "text")


@pytest.mark.parametrize(
    "search",
    [
        ["decode.search=prefix_beam", "decode.blank_priors=[1, 2]"],
        ["decode.search=graph"],
        ["decode.search=beam", "decode.ctc_weights=[0.5, 0.9]"],
    ],
    ids=" ".join,
)
def test_each_search_recognises_the_test_set_and_a_moved_model_does_too(
    recipe, joint, search, tmp_path, capsys
):
    shutil.copytree(joint, recipe / "exp" / tmp_path.name)
    experiment = run_inline(recipe, tmp_path.name, CTC, *JOINT, *search)
    assert history(experiment) == history(joint)
    assert hypotheses(experiment) == references(recipe)

    final = shutil.copytree(experiment / "final", tmp_path / "moved")
    soundfile.write(tmp_path / "short.wav", np.full(50, 0.1), 8000)
    files = [recipe / "corpus/my audio/test3.flac", tmp_path / "short.wav"]
    capsys.readouterr()
    assert cli.main(["transcribe", str(final), *map(str, files)]) == 0
    words = " ".join(references(recipe)["test3"])
    assert capsys.readouterr().out == f"test3 {words}\nshort\n"


def test_the_joint_loss_weighs_its_parts(joint):
    for metrics in (record["cv_figures"] for record in history(joint)):
        assert metrics["loss"] == pytest.approx(0.4 * metrics["ctc"] + 0.6 * metrics["attention"])


def test_greedy_output_is_the_same_in_cv_batches_as_one_by_one(recipe, poor):
    metrics, scored = history(poor)[1]["cv_figures"], results(poor)["dev"]
    assert scored["wer"] > 0
    assert (metrics["wer"], metrics["cer"]) == pytest.approx((scored["wer"], scored["cer"]))
    with chdir(recipe):
        experiment = open_experiment(poor)
        task = AsrSystem(experiment).build_task()
        [everything] = validation_batches(task.cv_set.lengths, 10**6)
        model = AsrModel.load(poor / "final/model.pt", experiment.config)
        found = task.greedy_output(model, task.cv_set.load(everything))
    names = [task.cv_set.names[item] for item in everything.items]
    assert dict(zip(names, found, strict=True)) == hypotheses(poor, "dev")


def test_good_members_of_an_ensemble_mend_a_poor_model(recipe, poor, joint):
    shutil.copytree(poor, recipe / "exp/mended")
    search = (*JOINT, *POOR, "decode.search=prefix_beam")
    alone = results(run_inline(recipe, "mended", CTC, *search))["test"]["wer"]
    members = "decode.ensemble=[exp/joint, exp/joint, exp/joint]"
    assert results(run_inline(recipe, "mended", CTC, *search, members))["test"]["wer"] < alone / 2


def test_weights_chosen_on_dev_outlast_a_rejected_further_iteration(recipe):
    options = (
        "schedule.metric=wer",
        "schedule.min_iterations=9",
        "decode.blank_priors=[1, 1e8, 1e9]",
    )
    experiment = run_inline(recipe, "further", CTC, *options)
    chosen = (experiment / "final/search.json").read_text()
    run_inline(recipe, "further", CTC, *options, "schedule.max_iterations=4")
    assert not history(experiment)[4]["accepted"]
    assert (experiment / "final/search.json").read_text() == chosen


def test_a_language_model_in_another_case_is_warned_of(recipe, tmp_path, caplog):
    ngram.estimate([["GRAVE", "AIGU", "médium"]], 1, tmp_path / "lm")
    options = ("tokens.kind=phones", "decode.search=graph", f"decode.language_model={tmp_path}/lm")
    run_inline(recipe, "case", CTC, *POOR, *options)
    assert "most words of dev" in caplog.text


def test_shared_work_is_not_remade_while_another_run_reads_it(tmp_path):
    tones.write_recipe_data(tmp_path, train=1, dev=1, test=1)
    run_inline(tmp_path, "first", CTC, *POOR)
    [features] = tmp_path.glob("data/fbank-*/train")
    (tmp_path / "corpus/my audio/train1.flac").touch()
    with locks.reading([features]), pytest.raises(UserError, match="another run is reading it"):
        run_inline(tmp_path, "second", CTC, *POOR)


@pytest.mark.parametrize(
    ("metric", "tokens"), [("wer", "words"), ("other/cer", "words"), ("per", "phones")]
)
def test_newbob_watches_error_rates_on_any_dev_set(recipe, metric, tokens, tmp_path):
    sets = ("more_dev_sets=[other]", "more_test_sets=[extra]")
    options = (f"schedule.metric={metric}", f"tokens.kind={tokens}")
    experiment = run_inline(recipe, tmp_path.name, CTC, *sets, *options)
    records = history(experiment)
    assert [record["cv"] for record in records] == [r["cv_figures"][metric] for r in records]
    assert records[0]["cv"] > records[2]["cv"] == 0
    assert not records[3]["accepted"]  # A tie.
    key = metric.rpartition("/")[2]
    scored = {name: metrics[key] for name, metrics in results(experiment).items()}
    assert scored == {"dev": 0, "other": 0, "test": 0, "extra": 0}


def test_a_map_renames_and_deletes_symbols_on_both_sides(recipe, joint, tmp_path):
    (tmp_path / "map").write_text("grave\naigu médium\n", encoding="utf-8")
    shutil.copytree(joint, recipe / "exp/mapped")
    options = ("decode.search=prefix_beam", f"score.map={tmp_path / 'map'}")
    metrics = results(run_inline(recipe, "mapped", CTC, *JOINT, *options))["test"]
    kept = [word for words in references(recipe).values() for word in words if word != "grave"]
    assert (metrics["words"], metrics["wer"]) == (len(kept), 0)


def test_an_ensemble_member_with_other_input_is_refused(recipe, joint):
    with pytest.raises(UserError, match="differs in its input"):
        run_inline(recipe, "odd", CTC, *JOINT, "input.deltas=1", "decode.ensemble=[exp/joint]")


def test_utterances_too_short_for_ctc_or_too_long_are_listed(tmp_path, caplog):
    tones.write_recipe_data(tmp_path, train=1, dev=1, test=1)
    train = DataDir.read(tmp_path / "data/train")
    noise = np.random.default_rng(0).normal(0, 0.1, 20_000)
    for key, frames, text in (
        ("train0", 11, "aigu aigu grave"),  # 3 frames after subsampling; the repeat needs a blank.
        ("train1", 11, "aigu grave aigu"),
        ("train2", 201, "aigu"),
    ):
        soundfile.write(train.wav[key], noise[: 200 + 80 * (frames - 1)], 8000)
        train.text[key] = text
    train.write(tmp_path / "data/train")
    experiment = run_inline(tmp_path, "short", CTC, "batches.max_length=200", "train.passes=1")
    assert (experiment / "log/left_out.train.txt").read_text().splitlines() == [
        "train0 CTC needs 4 frames after subsampling, but it has 3",
        "train2 201 frames are over batches.max_length",
    ]
    assert not any(record["skipped_steps"] for record in history(experiment))


def test_a_blank_bias_makes_an_untrained_model_give_blanks():
    model = AsrModel(make_config({"task": "asr", "loss": {"blank_bias": 4.5}}, "conf"), 3, 30)
    blanks = model.ctc_log_probs(model.encode(torch.ones(1, 2, 3), torch.tensor([2])))[
        0, :, 0
    ].exp()
    assert blanks.tolist() == pytest.approx([np.exp(4.5) / (np.exp(4.5) + 29)] * 2, abs=0.15)


def test_a_word_model_starts_from_a_character_model(recipe):
    letters = run_inline(recipe, "letters", CTC, "tokens.kind=characters", *POOR)
    words = run_inline(recipe, "words", CTC, f"train.init_from={letters}", *POOR)
    source = load_any_tensors(letters / "final/model.pt")["weights"]
    start = load_any_tensors(words / "checkpoints/iteration-000.pt")["model"]
    assert start["ctc.weight"].shape != source["ctc.weight"].shape
    assert all(start[name].equal(source[name]) for name in start if name.startswith("encoder"))


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"decoder": {"name": "recurrent"}}, "learns nothing at loss.ctc_weight 1"),
        ({"loss": {"ctc_weight": 0.5}}, "needs a decoder"),
        ({"decode": {"search": "beam"}}, "needs a decoder"),
        ({"decoder": {}, "loss": {"ctc_weight": 0}, "decode": {"search": "graph"}}, "use CTC"),
        ({"decode": {"language_model": "lm"}}, "needs decode.search graph"),
        ({"tokens": {"min_count": 2}}, "min_count has no effect without the kind words"),
        ({"tokens": {"strip_stress": True}}, "strip_stress has no effect"),
        ({"loss": {"label_smoothing": 0.2}}, "label_smoothing has no effect without a decoder"),
        ({"decoder": {}, "loss": {"ctc_weight": 0, "blank_bias": 4}}, "blank_bias has no effect"),
        ({"decoder": {"attention": "dot", "location_reach": 3}}, "location_reach has no effect"),
        ({"schedule": {"metric": "per"}}, "schedule.metric"),
    ],
)
def test_settings_that_do_not_fit_together_are_refused(groups, message):
    with pytest.raises(UserError, match=message):
        make_config({"task": "asr", **groups}, "conf")


def test_settings_that_only_another_search_reads_are_named():
    given = {"search": "prefix_beam", "hypotheses": 3, "beam": 9, "token_bonuses": [1]}
    decode = make_config({"task": "asr", "decode": given}, "conf").decode
    assert decode.idle == ["beam", "token_bonuses"]


def test_a_worker_refuses_transcripts_that_changed_while_it_was_queued(tmp_path, monkeypatch):
    tones.write_recipe_data(tmp_path, train=2, dev=1, test=1)
    experiment = run_inline(tmp_path, "ctc", CTC, "train.max_steps=1")
    monkeypatch.chdir(tmp_path)
    text = tmp_path / "data/train/text"
    text.write_text(text.read_text().replace("\n", " more\n", 1))
    monkeypatch.setattr(StopRequest, "listen", StopRequest)
    with pytest.raises(UserError, match="out of date"):
        TrainStage(open_experiment(experiment), Resources()).join_ranks().__enter__()
