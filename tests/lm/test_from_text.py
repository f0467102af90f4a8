import numpy as np
import pytest

from ngram_tables import Tables, zipf_text
from pyspeech.errors import UserError
from pyspeech.lm.from_text import build_models
from pyspeech.lm.model import NgramModel

TRAIN = [["GO", "ZOG"], ["GO", "<unk>"]]
LEXICON = ["go", "home", "now", "unsaid", "us"]


@pytest.mark.parametrize(
    ("lexicon", "options", "words"),
    [
        (LEXICON, {}, "HOME NOW UNSAID US"),
        (LEXICON, {"new_word_count": 2}, "HOME NOW UNSAID US YON"),
        (LEXICON, {"max_words": 6}, "HOME NOW US"),
        (LEXICON, {"max_words": 4}, "NOW"),
        (LEXICON, {"max_words": 1}, ""),
        ([], {}, "HOME NOW YON ZED"),
    ],
)
def test_words_come_from_transcripts_text_and_lexicon(saved, tmp_path, lexicon, options, words):
    text, paths = saved("Go home now\nnow yon yon zed\n"), [tmp_path / "3", tmp_path / "4"]
    expected = sorted(["<unk>", "GO", "ZOG", *words.split()])
    assert build_models([text], TRAIN, [["GO", "DEV"]], lexicon, *paths, **options) == expected
    assert [Tables.read(path).words for path in paths] == [expected] * 2


def test_transcripts_alone_cover_the_lexicon(tmp_path):
    build_models([], TRAIN, TRAIN, LEXICON, tmp_path / "lm")
    model = Tables.read(tmp_path / "lm")
    model.assert_normalised()
    assert model.probability("GO", "ZOG") > model.probability("GO", "UNSAID") > 0.01


def test_the_first_pass_is_bounded_and_dev_chooses_the_weights(saved, tmp_path):
    written = list(zipf_text(np.random.default_rng(0), 8, 100))
    text, spoken = saved("\n".join(map(" ".join, written))), [["yes", "no"], ["no"]]
    scores = []
    for dev in (written, spoken):
        build_models([text], spoken, dev, [], tmp_path / "3", tmp_path / "4", max_ngrams=60)
        first, second = (NgramModel.read(tmp_path / name) for name in "34")
        assert sum(first.sizes) == 60 and second.order == 4
        assert second.sizes[3] == len(
            {
                tuple(["<s>", *words, "</s>"][start : start + 4])
                for words in written + spoken
                for start in range(len(words) - 1)
            }
        )
        scores.append([second.score(each).sum() for each in (written, spoken)])
    assert scores[0][0] > scores[1][0] and scores[0][1] < scores[1][1]


def test_no_dev_is_refused(saved, tmp_path):
    with pytest.raises(UserError, match="dev set has no transcripts"):
        build_models([saved("a")], TRAIN, [], LEXICON, tmp_path / "lm")
