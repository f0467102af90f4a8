import subprocess
from math import log, log10

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ngram_tables import Tables, models, texts, zipf_text
from pyspeech.lm.kneser_ney import estimate
from pyspeech.lm.mix import mix
from pyspeech.lm.model import NgramModel
from pyspeech.lm.perplexity import Perplexity
from pyspeech.lm.prune import prune
from pyspeech.lm.text import Text


@given(models(), texts(), st.integers(5, 40))
def test_all_ways_of_scoring_agree_with_backing_off_by_hand(tmp_path, model, sentences, size):
    model = prune(model, max_ngrams=size)  # So that some n-grams lack their suffix.
    tables = Tables.of(model, tmp_path)
    sentences = [[word for word in words if word in model.ids] for words in sentences]
    for words, score in zip(sentences, model.score(sentences), strict=True):
        marked, states = ("<s>", *words, "</s>"), model.start(1)
        ids, total = model.ids_of(marked), 0
        for end in range(2, len(marked) + 1):
            expected = log10(tables.probability(*marked[:end]))
            found, states = model.advance(states, ids[end - 1 : end])
            assert [*found, *model.conditional(ids[None, :end])] == pytest.approx(
                [expected] * 2, abs=1e-4
            )
            total += expected
        assert score == pytest.approx(total, abs=1e-4)


UNIGRAMS = {("<s>",): -99, ("</s>",): -1, ("a",): -2, ("b",): -3}


@pytest.mark.parametrize(
    ("more", "after_unknown"), [({}, -2), ({("<unk>",): -0.5, ("<unk>", "a"): -0.25}, -0.25)]
)
def test_unknown_words_are_left_out_of_perplexity_and_cost_in_rescoring(saved, more, after_unknown):
    tables = Tables(UNIGRAMS | {("<s>", "a"): -0.5} | more, {("<s>",): -0.125})
    model = NgramModel.read(saved(tables.arpa()))
    result = Perplexity.of(model, Text.of([["x", "a"], ["a", "<UNK>"]]))
    assert result == Perplexity(2, 4, 2, after_unknown - 1 - 0.5 - 1)
    assert result.value == pytest.approx(10 ** (-result.log_probability / 4))
    assert model.score([["x", "a"], []]) == pytest.approx([-3 + after_unknown - 1, -1.125])
    assert len(model.score([])) == 0


def test_the_perplexity_of_a_real_model(read_speech):
    path = read_speech.parents[1] / "lm/lm.arpa.gz"
    if not path.exists():
        pytest.skip(f"{path} is absent")
    text = Text.read([read_speech / "test/text"], kaldi_text=True)
    result = Perplexity.of(NgramModel.read(path), text)
    assert (result.words, result.unknown, round(result.value, 1)) == (4291, 120, 285.6)


@pytest.mark.parametrize("size", [None, 400])
def test_sentences_cost_what_kaldi_says(tmp_path, kaldi_bin, size):
    random = np.random.default_rng(0)
    parts = [estimate(Text.of(zipf_text(random, 30, 200)), order) for order in (2, 4)]
    model = prune(mix(parts, [1, 2]), max_ngrams=size)
    model.write(tmp_path / "lm.arpa")
    sentences = [words for words in zipf_text(random, 30, 40) if set(words) <= model.words]
    symbols = {word: n for n, word in enumerate(["<eps>", *model.vocabulary, "#0"])}
    (tmp_path / "words").write_text("".join(f"{word} {n}\n" for word, n in symbols.items()))
    rows = (
        f"{n} {' '.join(str(symbols[w]) for w in words)}\n" for n, words in enumerate(sentences)
    )
    (tmp_path / "text").write_text("".join(rows))
    # A phi arc backs off only where the longer n-gram is absent, so the costs are exact.
    script = f"""arpa2fst --disambig-symbol='#0' --read-symbol-table=words lm.arpa G.fst
        linear-to-nbest ark:text ark:text '' '' ark:- |
        lattice-compose --phi-label={symbols["#0"]} ark:- G.fst ark:- |
        nbest-to-linear ark:- ark:/dev/null ark:/dev/null ark,t:-"""
    done = subprocess.run(
        ["/bin/sh", "-ec", script], cwd=tmp_path, env={"PATH": str(kaldi_bin)}, capture_output=True
    )
    costs = [float(line.split()[1]) for line in done.stdout.splitlines()]
    assert len(costs) > 30, done.stderr
    assert -log(10) * model.score(sentences) == pytest.approx(costs, abs=1e-3)
