"""From an alignment's frames to a transcript with times, in which the mismatches are marked."""

from collections.abc import Sequence
from dataclasses import replace

from pyspeech.data.inputs import Matrix
from pyspeech.inference.front_end import Piece
from pyspeech.inference.transcript import Mismatch, Transcript, Utterance
from pyspeech.inference.word_times import ForcedAligner
from pyspeech.kaldi.ctm import TimedWord
from pyspeech.search.forced import Part
from pyspeech.search.mismatches import Alignment, compare
from pyspeech.tokens.typed_text import Word


class MarkedTranscript:
    """Takes an utterance's passages in order. Words that the model lacks are in none of them."""

    def __init__(
        self, aligner: ForcedAligner, words: Sequence[Word], max_doubt: float, *, phones: bool
    ) -> None:
        self._aligner, self._words, self._max_doubt = aligner, words, max_doubt
        self.known = [word.known for word in words if word.known]
        self._places = [*(place for place, word in enumerate(words) if word.known), len(words)]
        self.timed: dict[int, TimedWord] = {}
        self._phones: list[TimedWord] | None = [] if phones else None
        self._mismatches: list[Mismatch] = []

    def add(self, first: int, found: Alignment, scores: Matrix, piece: Piece) -> None:
        """`found` is the search's result for the known words from `first` on."""
        words, places = self.known[first : first + len(found)], self._places[first:]
        parts, differences = compare(self._aligner, words, found, scores)
        marked = [d for d in differences if d.doubt > self._max_doubt or d.kind == "unspoken"]
        # Untranscribed speech is timed like a word, so that CTC's words are not widened into it.
        items: dict[tuple[int, int], tuple[str, Sequence[Part]]]
        items = {(n, 1): (word, parts[n]) for n, word in enumerate(words)}
        items |= {(each.words.start, 0): ("", each.heard) for each in marked if each.heard}
        keys = sorted(items)
        names, units = [items[key][0] for key in keys], [items[key][1] for key in keys]
        spans = dict(zip(keys, self._aligner.spans(names, units, piece.loud), strict=True))
        for n in range(len(words)):
            if spans[n, 1]:
                self.timed[places[n]] = piece.timed(self._words[places[n]].typed, spans[n, 1])
                if self._phones is not None:
                    self._phones += [piece.timed(span.name, [span]) for span in spans[n, 1]]
        for kind, which, doubt, _ in marked:
            start = places[which.start]
            if which:
                self._mark(Mismatch(kind, 0, 0, range(start, places[which[-1]] + 1), doubt))
            else:
                speech = piece.timed("", spans[which.start, 0])
                self._mark(Mismatch(kind, speech.start, speech.end, range(start, start), doubt))

    def _mark(self, new: Mismatch) -> None:
        """A mismatch that goes on from the passage before is joined to its first part."""
        last = self._mismatches[-1] if self._mismatches else None
        if last and last.kind == new.kind and last.words.stop == new.words.start:
            words = range(last.words.start, new.words.stop)
            self._mismatches[-1] = replace(
                last, end=new.end, words=words, doubt=last.doubt + new.doubt
            )
        else:
            self._mismatches.append(new)

    def finish(self, utterance: Utterance) -> Transcript:
        """A word that has no times lasts 0 s, at the end of the word before it."""
        timed, reached = [], round(utterance.start, 3)
        for place, word in enumerate(self._words):
            timed.append(self.timed.get(place) or TimedWord(word.typed, reached, reached))
            reached = timed[-1].end
        unknown = [
            Mismatch("unknown", 0, 0, range(place, place + 1), len(word.typed))
            for place, word in enumerate(self._words)
            if not word.known
        ]
        mismatches = []
        for each in self._mismatches + unknown:
            if each.words:
                each = replace(
                    each, start=timed[each.words[0]].start, end=timed[each.words[-1]].end
                )
            mismatches.append(replace(each, doubt=round(each.doubt, 2)))
        return Transcript(
            utterance,
            self._aligner.timing,
            tuple(timed),
            tuple(self._phones or ()),
            mismatches=tuple(sorted(mismatches, key=lambda each: (each.start, each.end))),
        )

    def add_silence(self) -> None:
        """For an utterance that has no sound to search."""
        if self.known:
            doubt = sum(len(self._aligner.spell(word)) for word in self.known)
            self._mark(Mismatch("unspoken", 0, 0, range(len(self._words)), doubt))
