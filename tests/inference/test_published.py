"""Published models in place of an experiment: tiny ones, with random weights."""

import json
import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import soundfile
import transformers
from safetensors.torch import load_file, save_file

import tiny_pretrained
from pyspeech import cli
from pyspeech.errors import UserError
from pyspeech.inference.aligner import Aligner
from pyspeech.inference.published import is_published
from pyspeech.inference.transcriber import Transcriber
from pyspeech.pretrained.loading import load_network


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    return tiny_pretrained.whisper(tmp_path_factory.mktemp("whisper"), max_target_positions=12)


@pytest.fixture(scope="module")
def ctc(tmp_path_factory):
    return tiny_pretrained.wav2vec2(tmp_path_factory.mktemp("ctc"))


def bursts(path, seconds, rate=16000):
    """Noise that is loud for the first second of every two."""
    samples = np.random.default_rng(0).normal(0, 0.001, int(seconds * rate))
    samples[np.arange(len(samples)) // rate % 2 == 0] *= 100
    soundfile.write(path, samples, rate)
    return path


@pytest.mark.parametrize(("family", "blank"), [("wav2vec2", 0), ("hubert", 9)])
def test_a_ctc_model_gives_the_words_that_transformers_does(tmp_path, family, blank):
    folder = tiny_pretrained.wav2vec2(tmp_path / "model", family=family)
    ids = json.loads((folder / "vocab.json").read_text())
    ids["<pad>"], ids[tiny_pretrained.CTC_SYMBOLS[blank]] = blank, 0
    (folder / "vocab.json").write_text(json.dumps(ids))
    tokenizer = transformers.Wav2Vec2CTCTokenizer(folder / "vocab.json")
    tokenizer.save_pretrained(folder)
    model = transformers.AutoModelForCTC.from_pretrained(folder).requires_grad_(False)
    model.lm_head.bias[1:4] = -100  # sentence marks and the unknown token
    model.save_pretrained(folder)
    extractor = transformers.AutoFeatureExtractor.from_pretrained(folder)

    files = [bursts(tmp_path / f"{n}.wav", seconds) for n, seconds in enumerate((1.5, 1.4))]
    expected = []
    for path in files:
        inputs = extractor(soundfile.read(path)[0], sampling_rate=16000, return_tensors="pt")
        expected.append(tokenizer.decode(model(**inputs).logits[0].argmax(1)).split())
    found = Transcriber(folder).files((None, path) for path in files)
    assert [each.text.split() for each in found] == expected and all(expected)


def test_a_ctc_model_aligns_text_as_it_was_typed(ctc, tmp_path, capsys):
    audio = bursts(tmp_path / "talk.wav", 1.0, rate=8000)
    assert cli.main(["align", str(ctc), str(audio), "--text", "It’s here!"]) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert [row[4] for row in rows] == ["It’s", "here!"]
    assert 0 <= float(rows[0][2]) <= float(rows[1][2]) <= 1


@pytest.mark.parametrize("kind", ["whisper", "ctc"])
def test_a_long_recording_has_words_in_order_to_its_end(kind, request, tmp_path):
    found = Transcriber(request.getfixturevalue(kind)).file(bursts(tmp_path / "a.wav", 65, 8000))
    assert found.timing == {"whisper": "attention", "ctc": "ctc"}[kind]
    assert all(one.start <= one.end <= other.start for one, other in pairwise(found.words))
    assert found.words[0].start < 30 and 60 <= found.words[-1].end <= 65


@pytest.mark.parametrize("kind", ["whisper", "ctc"])
def test_empty_and_very_short_files_do_no_harm(kind, request, tmp_path):
    transcriber = Transcriber(request.getfixturevalue(kind))
    assert transcriber.transcribe(bursts(tmp_path / "a.wav", 0.005)) == []
    assert all(w.end <= 0.012 for w in transcriber.file(bursts(tmp_path / "b.wav", 0.012)).words)


def test_whisper_is_not_asked_to_transcribe_steady_noise(whisper, tmp_path):
    soundfile.write(tmp_path / "a.wav", np.random.default_rng(0).normal(0, 0.01, 48000), 16000)
    assert Transcriber(whisper).transcribe(tmp_path / "a.wav") == []


def test_the_language_is_given_or_detected(whisper, tmp_path, caplog):
    audio = bursts(tmp_path / "a.wav", 2)
    with caplog.at_level("INFO", "pyspeech"):
        detected = Transcriber(whisper).transcribe(audio)
    [language] = [each.args[0] for each in caplog.records if "detected" in each.msg]
    assert Transcriber(whisper, language=language).transcribe(audio) == detected
    with pytest.raises(UserError, match="has no language xx"):
        Transcriber(whisper, language="xx")


def test_what_a_model_cannot_do_is_refused(whisper, ctc):
    with pytest.raises(UserError, match="cannot align"):
        Aligner(whisper)
    with pytest.raises(UserError, match="only Whisper can be told a language"):
        Transcriber(ctc, language="en")
    with pytest.raises(UserError, match="need a graph"):
        Transcriber(ctc, nbest=2)


def test_a_model_that_is_not_whole_is_refused(ctc, tmp_path):
    folder = shutil.copytree(ctc, tmp_path / "model")
    weights = load_file(folder / "model.safetensors")
    save_file(
        {k: v for k, v in weights.items() if "lm_head" not in k}, folder / "model.safetensors"
    )
    with pytest.raises(UserError, match="has no weights for lm_head"):
        Transcriber(folder)
    (folder / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(UserError, match="cannot load"):
        Transcriber(folder)
    (folder / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(UserError, match="neither Whisper nor a model with a CTC layer"):
        Transcriber(folder)
    (folder / "config.json").write_text("{")
    with pytest.raises(UserError, match=r"config\.json of .* is damaged"):
        Transcriber(folder)


def test_no_code_of_a_model_is_run(ctc, tmp_path):
    folder = shutil.copytree(ctc, tmp_path / "model")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = json.loads((folder / "config.json").read_text())
    config |= {"model_type": "own", "auto_map": {"AutoConfig": "own.A", "AutoModelForCTC": "own.B"}}
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(UserError, match="no code of its own"):
        Transcriber(folder)
    assert not (tmp_path / "ran").exists()


def test_no_kernels_are_taken_from_the_hub(ctc, monkeypatch):
    monkeypatch.delenv("USE_HUB_KERNELS", raising=False)
    assert not load_network(transformers.AutoModelForCTC, ctc, "ctc").use_kernels


def test_a_mistyped_experiment_is_not_looked_for_on_the_hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("runs").mkdir()
    assert is_published(Path("openai/whisper-tiny")) and is_published(Path("a/b@refs/pr/1"))
    assert not any(is_published(Path(name)) for name in ("exp/x", "runs/x", "runs", "x", "/a/b"))
