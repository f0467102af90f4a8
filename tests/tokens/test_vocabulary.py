import pytest
from pydantic import ValidationError

from pyspeech.errors import UserError
from pyspeech.graphs.lexicon import Lexicon
from pyspeech.tokens.settings import TokenSettings
from pyspeech.tokens.vocabulary import Vocabulary

TEXT = ["the cat sat [noise]", "the cats sat there", "that hat <unk> sat", "ﬁne café"]
JAPANESE = ["今日 は 晴れ <sp>", "今日 は 雨", "明日 は 晴れ"]
LEXICON = Lexicon({"THE": (("DH", "AH"), ("DH", "IY")), "HAT": (("HH", "AE", "T"),)})


def learn(text=TEXT, lexicon=None, **settings):
    return Vocabulary.learn(TokenSettings(**settings), map(str.split, text), lexicon)


def spelled(vocabulary, sentence):
    return " ".join(vocabulary.symbols(vocabulary.encode(sentence.split())))


def test_characters_have_a_separator_between_words_and_keep_noises_whole():
    vocabulary = learn(["ab [noise]", "b"])
    assert vocabulary.tokens == ("<blank>", "<UNK>", "<space>", "[noise]", "a", "b")
    assert vocabulary.separator == 2
    assert vocabulary.encode(["ba", "[noise]", "ax", "[cough]"]) == [5, 4, 2, 3, 2, 4, 1, 2, 1]
    assert vocabulary.decode([2, 4, 0, 5, 2, 2, 4, 3, 5, 2]) == ["ab", "a", "[noise]", "b"]
    assert vocabulary.spellings(["ab", "ax", "<UNK>"]) == {"ab": [(4, 5)]}
    assert vocabulary.encode([]) == []


def test_reserved_names_in_a_transcript_are_unknown_words():
    vocabulary = learn(["a <blank> <space> <unk>"])
    assert vocabulary.tokens == ("<blank>", "<unk>", "<space>", "a")
    assert vocabulary.encode(["<blank>", "<space>", "<UNK>"]) == [1, 2, 1, 2, 1]


def test_rare_words_are_unknown():
    vocabulary = learn(kind="words", min_count=2)
    assert (vocabulary.size, vocabulary.separator) == (4, None)
    assert spelled(vocabulary, "the cat sat") == "the <unk> sat"
    with pytest.raises(UserError, match="min_count to 3 or less"):
        learn(kind="words", min_count=4)


def test_phones_come_from_the_lexicon():
    vocabulary = learn(lexicon=LEXICON, kind="phones")
    assert vocabulary.decode(vocabulary.encode(["the", "hat"])) == ["DH", "AH", "HH", "AE", "T"]
    assert vocabulary.encode(["the", "cat"]) is None
    assert vocabulary.spellings(["the", "cat"]) == {"the": [(4, 3), (4, 6)]}


def test_without_a_lexicon_the_transcripts_are_phones():
    assert spelled(learn(["sil dh ax"], kind="phones"), "dh ax zh") == "dh ax <UNK>"


def test_subwords_fill_the_vocabulary_silently_and_always_alike(capfd):
    vocabulary = learn(kind="subwords", vocabulary_size=19)
    assert vocabulary.size == 19
    assert "[noise]" in vocabulary.tokens
    assert len(vocabulary.encode(["sat"])) < len("▁sat")
    assert 1 in vocabulary.encode(["sax"])
    assert learn(TEXT[::-1], kind="subwords", vocabulary_size=19).tokens == vocabulary.tokens
    assert capfd.readouterr() == ("", "")


def test_a_number_of_subwords_that_the_text_cannot_give_is_reported(caplog):
    with pytest.raises(UserError, match="set it to 15 or more"):
        learn(kind="subwords", vocabulary_size=14)
    assert learn(kind="subwords", vocabulary_size=15).size == 15
    assert not caplog.messages
    size = learn(kind="subwords", vocabulary_size=500).size
    assert caplog.messages[0].endswith(f"give only {size}")


@pytest.mark.parametrize("kind", ["characters", "subwords"])
def test_without_spaces_each_character_is_a_word(kind):
    vocabulary = learn(JAPANESE, kind=kind, spaces=False)
    assert vocabulary.separator is None
    assert "▁" not in "".join(vocabulary.tokens)
    ids = vocabulary.encode(["今日", "は", "<sp>", "雨"])
    assert vocabulary.decode(ids) == ["今", "日", "は", "<sp>", "雨"]


def test_words_need_spaces():
    with pytest.raises(ValidationError, match="goes with characters or subwords"):
        TokenSettings(kind="words", spaces=False)


@pytest.mark.parametrize("kind", ["characters", "words", "subwords"])
def test_a_stored_vocabulary_gives_the_text_back_unchanged(tmp_path, kind):
    vocabulary = learn(lexicon=LEXICON, kind=kind)
    vocabulary.write(tmp_path)
    stored = Vocabulary.read(tmp_path)
    for words in map(str.split, TEXT):
        assert stored.encode(words) == vocabulary.encode(words)
        assert stored.decode(stored.encode(words)) == words


def test_a_stored_vocabulary_holds_its_lexicon(tmp_path):
    learn(lexicon=LEXICON, kind="phones").write(tmp_path)
    assert Vocabulary.read(tmp_path).lexicon == LEXICON
    assert (tmp_path / "tokens.txt").read_text().startswith("<blank> 0\n<unk> 1\nAE 2\n")
    (tmp_path / "vocabulary.json").write_text('{"format": "vocabulary", "version": 1}')
    with pytest.raises(UserError, match="damaged vocabulary"):
        Vocabulary.read(tmp_path)


def test_transcripts_without_words_are_refused():
    with pytest.raises(UserError, match="hold no words"):
        learn(["", "[noise]"])
