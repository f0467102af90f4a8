"""Cutting words into pieces by SentencePiece's unigram model (Kudo, 2018)."""

import io
from collections.abc import Mapping
from typing import Self

WORD_START = "▁"


class Subwords:
    def __init__(self, model: bytes) -> None:
        import sentencepiece

        self.model = model
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model)

    @classmethod
    def learn(cls, counts: Mapping[str, int], pieces: int, *, mark_starts: bool) -> Self:
        """Learn at most `pieces` subwords from word counts. Every character is one of them."""
        import sentencepiece

        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=(f"{word}\t{count}" for word, count in sorted(counts.items())),
            input_format="tsv",
            model_writer=model,
            vocab_size=pieces + 1,  # Its piece 0 is its own unknown.
            hard_vocab_limit=False,
            bos_id=-1,
            eos_id=-1,
            character_coverage=1.0,
            normalization_rule_name="identity",
            add_dummy_prefix=mark_starts,
            split_by_unicode_script=False,  # An apostrophe or a kana ending may join its stem.
            max_sentence_length=2**30,
            num_threads=1,  # The result depends on their number.
            minloglevel=2,
        )
        return cls(model.getvalue())

    @property
    def pieces(self) -> list[str]:
        return [self._processor.id_to_piece(n) for n in range(1, len(self._processor))]

    def split(self, word: str) -> list[str]:
        """Give the likeliest pieces. A run of unseen characters comes back as it is."""
        return list(self._processor.encode(word, out_type=str))
