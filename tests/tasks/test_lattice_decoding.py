"""Stages 4 and 5 through lattices, and transcribing with what they leave."""

import json
import shutil
import subprocess
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
import soundfile

import tones
from inline import run_inline
from pyspeech.api.models import Alternative, Transcriber
from pyspeech.cli import main
from pyspeech.errors import UserError
from pyspeech.experiment.registry import make_config
from pyspeech.inference.nbest import joined
from pyspeech.kaldi.tables import read_transcripts
from pyspeech.search.hypothesis import Hypothesis
from recipes import results
from word_lattices import write_language_model

SHARED = """
features: {num_mel_bins: 12, sample_rate: 8000}
schedule: {name: constant, max_iterations: 1}
"""
HYBRID = """
targets: {states_per_phone: 1, flat_start: {rounds: 1, tied_rounds: 1, steps: 30, width: 16}}
chunks: {length: 16}
model: {name: blstm, layers: 1, width: 8, subsampling: 2}
train: {optimizer: adam, learning_rate: 2e-2, batch_size: 4, passes: 4}
decode: {ngram_order: 1, acoustic_scales: [1, 2], word_penalties: [0]}
"""
CTC = """
task: asr
tokens: {kind: phones}
model: {name: tdnn, width: 24, subsampling: 4, contexts: [[-2, 0, 2], [-1, 0, 1]]}
train: {optimizer: adam, learning_rate: 1e-2, batch_size: 300, passes: 6}
decode: {search: graph, ngram_order: 1, blank_priors: [1, 2], nbest: 3}
"""
RESCORED = (
    "decode.rescore_ngram=prose.txt",
    "decode.rescore_neural=gpt",
    "decode.neural_hypotheses=5",
    "decode.write_lattices=true",
    "decode.nbest=3",
    "decode.neural_weights=[0.1]",
    "decode.lattice_beam=4",
)
AUDIO = "corpus/my audio/test1.flac"


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lattices")
    tones.write_recipe_data(folder, train=4, dev=2, test=2)
    for name in ("dev", "test"):  # Some words must be wrong, to measure the confidences by.
        text = folder / "data" / name / "text"
        text.write_text(text.read_text("utf-8").replace("grave", "aigu", 2), "utf-8")
    (folder / "prose.txt").write_text("GRAVE AIGU\nAIGU MÉDIUM GRAVE\n", encoding="utf-8")
    write_language_model(folder / "gpt")
    run_inline(folder, "ctc", SHARED + CTC, "decode.acoustic_scales=[0.5, 1]", jobs=2)
    run_inline(folder, "plain", SHARED + HYBRID, jobs=2)
    shutil.copytree(folder / "exp/plain", folder / "exp/rescored")
    run_inline(folder, "rescored", SHARED + HYBRID, *RESCORED, jobs=2)
    return folder


@pytest.fixture(autouse=True)
def in_recipe(recipe):
    with chdir(recipe):
        yield


@pytest.fixture
def transcribe(capsys):
    def run(name, *options):
        status = main(["transcribe", f"exp/{name}", AUDIO, *options])
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


def test_results_have_the_first_pass_the_oracle_and_the_confidences():
    plain, rescored = results(Path("exp/plain")), results(Path("exp/rescored"))
    for name in ("dev", "test"):
        found = rescored[name]
        assert found.keys() - plain[name].keys() == {
            "first_pass_wer",
            "oracle_wer",
            "confidence_auc",
        }
        assert found["first_pass_wer"] == plain[name]["wer"]
        assert found["oracle_wer"] <= min(found["first_pass_wer"], found["wer"])
    assert "before rescoring" in Path("exp/rescored/results.txt").read_text()
    chosen = Path("exp/rescored/dev/tuning_neural.txt").read_text().split()[0]
    assert chosen == f"{rescored['dev']['wer']:.2f}"


@pytest.mark.parametrize("name", ["ctc", "rescored"])
@pytest.mark.parametrize("subset", ["dev", "test"])
def test_transcribing_gives_what_stage_4_wrote(name, subset, tmp_path):
    shutil.copytree(f"exp/{name}/final", tmp_path / "final")
    folder, model = Path("exp", name, subset), Transcriber(tmp_path / "final", nbest=3)
    words, nbest, sure = (
        read_transcripts(folder / f"{table}.txt") for table in ("hyp", "nbest", "confidences")
    )
    for found in model.directory(f"data/{subset}"):
        key, texts = found.utterance.key, [each.text for each in found.nbest]
        assert found.text == texts[0] == " ".join(words.pop(key))
        assert texts == [" ".join(nbest.pop(f"{key}-{n + 1}")) for n in range(len(set(texts)))]
        expected = list(map(float, sure[key]))
        assert [word.confidence for word in found.words] == pytest.approx(expected, abs=0.02)
    assert not words and not nbest
    assert not list(folder.glob("*.npy")) + list(folder.glob("*.[12].txt"))


def test_kaldi_finds_the_first_pass_in_the_archives(kaldi_bin):
    search = json.loads(Path("exp/rescored/final/search.json").read_text())
    [scale], [penalty] = search["acoustic_scales"], search["word_penalties"]
    command = (
        "gunzip -c exp/rescored/test/lat.*.gz | "
        f"{kaldi_bin}/lattice-add-penalty --word-ins-penalty={penalty} ark:- ark:- | "
        f"{kaldi_bin}/lattice-best-path --acoustic-scale={scale} ark:- ark,t:-"
    )
    words = Path("exp/rescored/final/graph/words.txt").read_text("utf-8").split()[::2]
    rows = map(str.split, subprocess.check_output(command, shell=True, text=True).splitlines())
    found = {key: [words[int(label)] for label in labels] for key, *labels in rows}
    assert found == read_transcripts(Path("exp/rescored/test/first_pass.txt"))


def test_weights_at_an_edge_are_extended_without_lattices_too(recipe):
    shutil.copytree("exp/plain", "exp/low")
    weights = "decode.acoustic_scales=[0.02, 0.04]", "decode.word_penalties=[0]"
    run_inline(recipe, "low", SHARED + HYBRID, *weights)
    rows = [line.split() for line in Path("exp/low/dev/tuning.txt").read_text().splitlines()]
    assert 0.04 < float(rows[0][2]) < max(float(row[2]) for row in rows)
    assert {row[4] for row in rows} == {"0"}
    assert rows[0][0] == f"{results(Path('exp/low'))['dev']['wer']:.2f}"


def test_going_back_to_the_first_pass_leaves_nothing_behind(recipe):
    shutil.copytree("exp/rescored", "exp/back")
    run_inline(recipe, "back", SHARED + HYBRID, jobs=2)
    for part in ("final", "dev", "test"):
        back, plain = (Path("exp", name, part).iterdir() for name in ("back", "plain"))
        assert {path.name for path in back} == {path.name for path in plain}


def test_confidences_are_in_json_and_in_ctm_on_request(transcribe):
    [found] = json.loads(transcribe("ctc", "--format=json"))["utterances"]
    sure = [word["confidence"] for word in found["words"]]
    assert sure and all(0 < each < 1 for each in sure) and "nbest" not in found
    assert {len(line.split()) for line in transcribe("ctc", "--format=ctm").splitlines()} == {5}
    lines = transcribe("ctc", "--format=ctm", "--confidence").splitlines()
    assert [float(line.split()[5]) for line in lines] == pytest.approx(sure, abs=0.006)


def test_a_model_without_lattices_gives_nbest_lists_but_no_confidences(transcribe):
    assert "confidence" not in transcribe("plain", "--format=json", "--nbest=2")
    assert "decode.lattices=true" in transcribe("plain", "--format=ctm", "--confidence")
    first, second = transcribe("plain", "--nbest=2").splitlines()
    assert first == transcribe("plain").strip().replace("test1", "test1-1")
    assert second.startswith("test1-2") and second.split()[1:] != first.split()[1:]


@pytest.mark.parametrize("name", ["plain", "rescored"])
def test_a_phrase_is_favoured(name, transcribe, tmp_path):
    phrase = "aigu médium grave aigu"
    (tmp_path / "phrases").write_text("\nAigu, MÉDIUM grave aigu!\n", encoding="utf-8-sig")
    assert phrase not in transcribe(name)
    assert phrase in transcribe(name, f"--phrases={tmp_path}/phrases", "--phrase-bonus=15")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--phrase", "grave Zebra"], "graph lacks these words of the phrases: Zebra"),
        (["--phrase", "..."], "has no words"),
        (["--phrase", "grave", "--phrase-bonus=nan"], "bonus must be over 0"),
        (["--phrase-bonus=2"], "no effect"),
        (["--nbest=0"], "at least 1"),
        (["--nbest=1001"], "1 to 1000"),
        (["--nbest=2", "--format=srt"], "text or json"),
        (["--confidence"], "ctm or json"),
    ],
)
def test_bad_options_are_refused(options, message, transcribe):
    assert message in transcribe("plain", *options)


def test_silence_has_one_empty_sentence(tmp_path):
    soundfile.write(tmp_path / "silence.wav", np.zeros(8000), 8000)
    found = Transcriber("exp/rescored", nbest=3).file(tmp_path / "silence.wav")
    assert [each.text for each in found.nbest] == [""]


def test_the_lists_of_pieces_join_into_the_best_distinct_sentences():
    earlier = [Alternative("A", -1, -1, 0), Alternative("A B", -2, -2, 0)]
    piece = [Hypothesis(["B"], -1, 0, score=-1), Hypothesis([], -1.5, 0, score=-1.5)]
    found = [(each.text, each.score) for each in joined(earlier, piece, 4)]
    assert found == [("A B", -2), ("A", -2.5), ("A B B", -3)]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"task": "asr", "decode": {"nbest": 5}}, "need decode.search graph"),
        ({"decode": {"lattice_beam": 5}}, "no effect without lattices"),
        ({"decode": {"neural_weights": [0.5]}}, "no effect without rescore_neural"),
    ],
)
def test_settings_that_cannot_work_are_refused(values, message):
    with pytest.raises(UserError, match=message):
        make_config(values, "conf", Path())
