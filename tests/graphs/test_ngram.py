import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ngram_tables import Tables, texts
from pyspeech.errors import UserError
from pyspeech.graphs.ngram import estimate


def test_a_worked_example(tmp_path):
    estimate([["a", "b"], ["a", "b"], ["b"]], 2, tmp_path / "lm")
    model = Tables.read(tmp_path / "lm")
    # Bigrams: <s> a 2, a b 2, b </s> 3, <s> b 1, so D = 1 / (1 + 2 * 2).
    # Different words before each: a 1, b 2, </s> 1, so D = 2 / (2 + 2 * 1).
    b = (2 - 0.5) / 4 + 0.5 * 3 / 4 / 3
    a = (1 - 0.5) / 4 + 0.5 * 3 / 4 / 3
    assert model.probability("b") == pytest.approx(b, rel=1e-5)
    assert model.probability("<s>", "a") == pytest.approx(1.8 / 3 + 0.2 * 2 / 3 * a, rel=1e-5)
    assert model.probability("b", "b") == pytest.approx(0.2 / 3 * b, rel=1e-5)


@given(texts(), st.integers(1, 4))
@example([["a"]], 4)
@example([["a"], ["b"]] * 9, 3)
def test_probabilities_sum_to_one_after_any_history(tmp_path, sentences, order):
    estimate(sentences, order, tmp_path / "lm")
    Tables.read(tmp_path / "lm").assert_normalised()


def test_sentence_marks_in_transcripts_are_not_words(tmp_path):
    estimate([["<s>", "a", "</s>"]], 2, tmp_path / "marked")
    estimate([["a"]], 2, tmp_path / "bare")
    assert (tmp_path / "marked").read_text() == (tmp_path / "bare").read_text()


@pytest.mark.parametrize("sentences", [[], [[]]])
def test_no_words_are_refused(tmp_path, sentences):
    with pytest.raises(UserError, match="no words"):
        estimate(sentences, 3, tmp_path / "lm")
