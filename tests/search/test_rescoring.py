import json
import math
import sys

import numpy as np
import pytest
import torch

from pyspeech.errors import UserError
from pyspeech.lm.model import NgramModel
from pyspeech.pretrained import causal_lm
from pyspeech.search import neural_lm, neural_rescoring
from pyspeech.search.lattice import labels_of
from pyspeech.search.neural_lm import NeuralLm
from pyspeech.search.neural_rescoring import NeuralRescorer, as_written
from pyspeech.search.rescoring import NgramRescorer, Phrases
from pyspeech.search.second_pass import Weights
from word_lattices import WORDS, all_paths, random_lattice, write_language_model

WEIGHTS = Weights(0.5)
# The model lacks the word I.
NGRAMS = {
    "<s>": (-99, -0.2),
    "</s>": (-0.9, 0),
    "ONE": (-0.4, -0.3),
    "TWO": (-1.5, -0.1),
    "<s> ONE": (-0.2, -0.25),
    "ONE TWO": (-0.5, -0.15),
    "TWO </s>": (-0.3, 0),
    "<s> ONE TWO": (-0.1, 0),
    "ONE TWO ONE": (-0.05, 0),
}


def totals(lattice, field):
    paths = (lattice.arcs[path] for path in all_paths(lattice))
    return sorted(
        (labels_of(p), round(WEIGHTS.costs(p).sum() + p["bonus"].sum(), 4), p[field].sum())
        for p in paths
    )


def backed_off(words):
    if " ".join(words) in NGRAMS or len(words) == 1:
        return NGRAMS.get(" ".join(words), NGRAMS["TWO"])[0]
    backoff = NGRAMS.get(" ".join(words[:-1]), (0, 0))[1] if words[-1] in NGRAMS else 0
    return backoff + backed_off(words[1:])


@pytest.mark.parametrize("seed", range(5))
def test_every_path_gets_the_ngram_models_cost(seed, tmp_path):
    orders = [[key for key in NGRAMS if key.count(" ") == n] for n in range(3)]
    lines = ["\\data\\", *(f"ngram {n}={len(keys)}" for n, keys in enumerate(orders, 1))]
    for n, keys in enumerate(orders, 1):
        lines += [f"\\{n}-grams:", *(f"{NGRAMS[k][0]} {k} {NGRAMS[k][1] or ''}" for k in keys)]
    (tmp_path / "lm").write_text("\n".join([*lines, "\\end\\\n"]))
    lattice = random_lattice(seed)
    found = totals(
        NgramRescorer(NgramModel.read(tmp_path / "lm"), WORDS)(lattice, WEIGHTS), "ngram"
    )
    assert [row[:2] for row in found] == [row[:2] for row in totals(lattice, "ngram")]
    for labels, _, cost in found:
        words = ["<s>", *map(WORDS.get, labels), "</s>"]
        score = sum(backed_off(words[max(n - 2, 0) : n + 1]) for n in range(1, len(words)))
        assert cost == pytest.approx(-math.log(10) * score, abs=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_only_whole_phrases_are_rewarded(seed):
    lattice = random_lattice(seed, nodes=9)
    found = totals(Phrases([[1, 1, 2], [2, 3], [2, 3]], 1.5)(lattice, WEIGHTS), "bonus")
    assert [row[0] for row in found] == [row[0] for row in totals(lattice, "bonus")]
    for labels, _, bonus in found:
        text = "".join(map(str, labels))
        assert bonus == 1.5 * (3 * text.count("112") + 2 * text.count("23"))


@pytest.mark.parametrize(
    ("words", "text"),
    [
        ("THEN I SAID I'M IN", "Then I said I'm in"),
        ("<UNK> élan [noise] vital", "Élan vital"),
        ("we met NASA in Paris", "We met NASA in Paris"),
        ("", ""),
    ],
)
def test_the_neural_model_reads_prose(words, text):
    assert as_written(words.split()) == text


@pytest.mark.parametrize("kind", ["gpt2", "llama", "bloom"])
def test_a_tree_of_prefixes_scores_as_each_text_does_alone(kind, tmp_path, monkeypatch):
    """Bloom biases attention by distance, and so cannot read a tree."""
    tokenizer, model = write_language_model(tmp_path, kind)
    texts = ["One two.", "One", "", "One tw", "One to one", "Two", "One two three four five", "O"]
    expected = []
    for text in texts:
        ids = torch.tensor([[0, *tokenizer(text)["input_ids"]]])
        expected.append(model(ids, labels=ids).loss.item() * len(text) if text else 0)
    for tokens in (512, 12):
        monkeypatch.setattr(neural_lm, "_TREE_TOKENS", tokens)
        ours, read = NeuralLm(tmp_path), []
        ours._model.get_input_embeddings().register_forward_hook(
            lambda module, inputs, output, read=read: read.append(inputs[0].numel())
        )
        np.testing.assert_allclose(ours.costs(texts), expected, atol=1e-3)
        if tokens == 512 and kind != "bloom":
            assert read == [len({text[:n] for text in texts for n in range(len(text))})]


def test_a_text_longer_than_the_context_is_scored_in_pieces(tmp_path):
    write_language_model(tmp_path, n_positions=8)
    whole, *pieces = NeuralLm(tmp_path).costs(["One two three four", "One two ", "three fo", "ur"])
    assert whole == pytest.approx(sum(pieces), abs=1e-4)


def by_last_three_words(texts):
    """A model that the lattice's histories serve exactly."""
    tokens = [text.lower().replace(".", " .").split() for text in texts]
    return np.array(
        [sum(len("".join(t[max(n - 2, 0) : n + 1])) ** 0.5 for n in range(len(t))) for t in tokens]
    )


@pytest.mark.parametrize("seed", range(5))
def test_every_path_gets_the_neural_models_cost(seed):
    assert neural_rescoring.HISTORY_WORDS >= 2
    lattice = random_lattice(seed)
    found = totals(NeuralRescorer(by_last_three_words, WORDS, 999)(lattice, WEIGHTS), "neural")
    assert [row[:2] for row in found] == [row[:2] for row in totals(lattice, "neural")]
    texts = [" ".join(map(WORDS.get, labels)) + "." for labels, _, _ in found]
    assert [cost for _, _, cost in found] == pytest.approx(by_last_three_words(texts), abs=1e-4)


def test_only_hypotheses_near_the_best_are_scored():
    lattice, scored = random_lattice(0, nodes=20), []

    def costs(texts):
        scored.append(sum(not text.endswith(".") for text in texts))
        return np.zeros(len(texts))

    best = labels_of(lattice.best_path(WEIGHTS))
    for hypotheses in (2, 999):
        rescored = NeuralRescorer(costs, WORDS, hypotheses)(lattice, WEIGHTS)
        assert labels_of(rescored.best_path(WEIGHTS)) == best
    assert scored[0] <= 3 * (len(best) + 1) < scored[1] / 4


def test_a_models_own_code_never_runs(tmp_path):
    write_language_model(tmp_path)
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = json.loads((tmp_path / "config.json").read_text())
    classes = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    config |= {"model_type": "own", "auto_map": classes}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(UserError, match="no code of its own"):
        causal_lm.fetch(str(tmp_path), tmp_path / "copy")
    assert not (tmp_path / "ran").exists()


def test_a_masked_model_is_refused(tmp_path):
    write_language_model(tmp_path, "bert", intermediate_size=8)
    with pytest.raises(UserError, match="give a causal model"):
        NeuralLm(tmp_path)


def test_the_extra_is_named_if_it_is_missing(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(UserError, match=r"pyspeech\[pretrained\]"):
        NeuralLm(tmp_path)
