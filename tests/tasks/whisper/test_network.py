"""Whisper's network and search, against those of Transformers."""

import itertools

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

import tiny_pretrained
from pyspeech.inference.runner import pad
from pyspeech.tasks.whisper import pieces, targets
from pyspeech.tasks.whisper.model import Processor, WhisperModel
from pyspeech.tasks.whisper.padding import choose_positions
from pyspeech.tasks.whisper.search import Usage, detect_languages, greedy, looping_tokens
from pyspeech.tasks.whisper.token_times import best_starts


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return tiny_pretrained.whisper(tmp_path_factory.mktemp("whisper"), max_target_positions=24)


@pytest.fixture(scope="module")
def ours(source):
    return WhisperModel(source, "tiny").eval().requires_grad_(False), Processor(source, "tiny")


@pytest.fixture(scope="module")
def theirs(source):
    return transformers.WhisperForConditionalGeneration.from_pretrained(source).requires_grad_(
        False
    )


def noise(*lengths):
    random = np.random.default_rng(0)
    return [random.normal(0, 30 * frames**0.5, (frames, 160)).astype("f") for frames in lengths]


def encoded(ours, waveforms, states):
    model, processor = ours
    batch, frames = pad(waveforms)
    return model.encode(processor.features(batch), frames.tolist(), states)


def padded_to_30_s(processor, waveforms):
    audio = [each.flatten() / 32768 for each in waveforms]
    return processor.extractor(audio, sampling_rate=16000, return_tensors="pt").input_features


@pytest.mark.parametrize("lengths", [(1, 77, 200), (2995, 3000)])
def test_with_all_of_the_padding_the_logits_are_those_of_transformers(ours, theirs, lengths):
    (model, processor), waveforms = ours, noise(*lengths)
    tokens = torch.tensor([[*processor.markers.prompt("de"), 5, 9]] * len(lengths))
    expected = theirs(padded_to_30_s(processor, waveforms), decoder_input_ids=tokens).logits
    found = model.output(model.decode(tokens, encoded(ours, waveforms, 1500)))
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


def test_short_utterances_cost_few_states_and_do_not_affect_each_other(ours):
    (model, processor), waveforms = ours, noise(41, 200)
    together, alone = encoded(ours, waveforms, 16), encoded(ours, waveforms[:1], 16)
    assert (together.states.shape[1], alone.states.shape[1]) == (100 + 16, 21 + 16)
    tokens = torch.tensor([processor.markers.prompt("en")] * 2)
    torch.testing.assert_close(
        model.decode(tokens, together)[:1], model.decode(tokens[:1], alone), atol=1e-4, rtol=1e-4
    )


@given(st.integers(1, 1500), st.integers(8, 1500), st.floats(0, 0.999))
def test_the_chosen_states_stand_for_the_whole_window(speech, padding, offset):
    offsets = torch.tensor([offset, 0.5], dtype=torch.float64)
    positions, weights = choose_positions(torch.tensor([speech, 700]), padding, offsets)
    chosen = positions[0, weights[0] > 0].tolist()
    assert len(set(chosen)) == len(chosen) == min(speech + padding, 1500)
    assert chosen == sorted(chosen) and chosen[:speech] == list(range(speech))
    assert chosen[-1] == 1499
    assert weights.sum(1).tolist() == pytest.approx([1500, 1500], rel=1e-4)


def test_the_search_and_the_language_are_those_of_transformers(ours, theirs):
    (model, processor), waveforms = ours, noise(30, 150, 700)
    markers, memory = processor.markers, encoded(ours, waveforms, 1500)
    mel = padded_to_30_s(processor, waveforms)
    languages = detect_languages(model, markers, memory)
    assert [markers.languages[code] for code in languages] == theirs.detect_language(mel).tolist()

    usage, prompts = Usage.published(markers), [markers.prompt(code) for code in ("fr", "de", "ja")]
    # Random weights favour special tokens, which our search never gives.
    special = list(range(markers.end + 1, theirs.config.vocab_size))
    expected = theirs.generate(mel, language=["fr", "de", "ja"], suppress_tokens=special).tolist()
    expected = [[token for token in row if token != markers.end] for row in expected]
    assert [each.symbols for each in greedy(model, markers, memory, prompts, usage)] == expected


def test_an_utterance_that_ends_early_leaves_the_others_as_they_were(ours, monkeypatch):
    (model, processor), usage = ours, Usage(16)
    markers, memory = processor.markers, encoded(ours, noise(30, 150), 16)
    prompts = [markers.prompt("fr"), markers.prompt("de")]
    first, second = (each.symbols for each in greedy(model, markers, memory, prompts, usage))
    steps = itertools.count()

    def end_the_first(_, __, logits):
        if next(steps) == 3:
            logits[0, markers.end] = 1e3

    with model.output.register_forward_hook(end_the_first):
        found = greedy(model, markers, memory, prompts, usage)
    assert [each.symbols for each in found] == [first[:3], second]


def test_a_loop_is_cut_to_one_round_but_a_repeated_digit_is_no_loop():
    assert looping_tokens([9, *[1, 2, 3] * 16]) == 45
    assert looping_tokens([9, *list(range(20)) * 5]) == 80
    assert looping_tokens([9, *list(range(20)) * 4]) == looping_tokens([0] * 20) == 0


@pytest.mark.parametrize("rows", [1, 3, 7])
def test_tokens_share_out_the_frames_as_a_full_search_would(rows):
    scores = np.random.default_rng(rows).normal(size=(rows, 7))

    def total(starts):
        spans = itertools.pairwise([*starts, 7])
        return sum(row[start:end].sum() for row, (start, end) in zip(scores, spans, strict=True))

    candidates = ([0, *rest] for rest in itertools.combinations(range(1, 7), rows - 1))
    assert best_starts(scores) == max(candidates, key=total)


def test_text_that_looks_like_a_marker_stays_text(ours):
    _, processor = ours
    words = ["<|endoftext|>", "a<|de|>", "Лось"]
    [tokens] = targets.tokenise(processor.tokenizer, {"u": words}, "ru", False).values()
    assert max(tokens) < processor.markers.end and processor.words(tokens) == words


def test_a_corpus_in_capitals_is_learned_in_lower_case(ours):
    _, processor = ours
    assert targets.is_in_capitals([["A"] * 20, ["[noise]", "42"]])
    assert not targets.is_in_capitals([["I", "saw", "NASA"]])
    assert not targets.is_in_capitals([["你好"]])
    [tokens] = targets.tokenise(processor.tokenizer, {"u": ["ILIK", "İYİ"]}, "tr", True).values()
    assert processor.words(tokens) == ["ılık", "iyi"]


def test_a_long_utterance_is_cut_in_its_pauses_and_loses_no_speech():
    frames = np.random.default_rng(0).normal(0, 10, (7000, 160)).astype("f")
    for start in range(100, 6900, 300):
        frames[start : start + 150] *= 300
    found = pieces.of_waveform(frames, 3000)
    assert len(found) == 3 and max(map(len, found)) <= 3000
    assert sum((piece.std(axis=1) > 100).sum() for piece in found) == 23 * 150
