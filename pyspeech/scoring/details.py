"""Where the errors are: by speaker, by utterance and by word."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from pyspeech.errors import UserError, some
from pyspeech.scoring.edits import Edits, Pair, pair_up
from pyspeech.scoring.wer import Score, Transcripts, score, scored_words
from pyspeech.storage import atomic

_GAP = "***"


def write_details(
    folder: Path,
    references: Transcripts,
    hypotheses: Transcripts,
    utt2spk: Mapping[str, str],
    scored: Score | None = None,
) -> None:
    """Write per_speaker.txt, per_utterance.txt and confusions.txt into a folder.

    `scored` is the score of these words, if the caller has it already.
    """
    if unknown := sorted(references.keys() - utt2spk.keys()):
        raise UserError(f"utt2spk gives no speaker for {some(unknown)}; use that of the references")
    by_speaker: dict[str, list[Edits]] = defaultdict(list)
    confusions: Counter[Pair] = Counter()
    blocks = []
    scored = scored or score(references, hypotheses)
    for utterance, edits in sorted(zip(references, scored.utterances, strict=True)):
        by_speaker[utt2spk[utterance]].append(edits)
        if edits.errors:
            pairs = align(references[utterance], hypotheses.get(utterance, ()))
            confusions.update(pair for pair in pairs if _operation(pair))
            blocks.append(_aligned(utterance, pairs))
    folder.mkdir(parents=True, exist_ok=True)
    atomic.write_text(folder / "per_speaker.txt", _speaker_table(by_speaker))
    atomic.write_text(folder / "per_utterance.txt", "\n".join(blocks))
    atomic.write_text(folder / "confusions.txt", _confusion_table(confusions))


def align(reference: Sequence[str], hypothesis: Sequence[str]) -> list[Pair]:
    return pair_up(scored_words(reference), scored_words(hypothesis))


def _operation(pair: Pair) -> str:
    reference, hypothesis = pair
    if reference == hypothesis:
        return ""
    return "ins" if not reference else "del" if not hypothesis else "sub"


def _aligned(utterance: str, pairs: Sequence[Pair]) -> str:
    return columns(
        [
            [utterance, "ref", *(reference or _GAP for reference, _ in pairs)],
            [utterance, "hyp", *(hypothesis or _GAP for _, hypothesis in pairs)],
            [utterance, "op", *(_operation(pair) or "." for pair in pairs)],
        ]
    )


def _speaker_table(by_speaker: Mapping[str, Sequence[Edits]]) -> str:
    rows: list[list[object]] = [
        ["speaker", "utterances", "words", "ins", "del", "sub", "WER", "SER"]
    ]
    for speaker in sorted(by_speaker):
        own = Score(tuple(by_speaker[speaker]))
        counts = [own.words, own.insertions, own.deletions, own.substitutions]
        rates = [f"{own.wer:.2f}", f"{own.ser:.2f}"]
        rows.append([speaker, len(own.utterances), *counts, *rates])
    return columns(rows)


def _confusion_table(confusions: Counter[Pair]) -> str:
    rows: list[list[object]] = [["count", "op", "reference", "hypothesis"]]
    for pair in sorted(confusions, key=lambda pair: (-confusions[pair], pair)):
        rows.append([confusions[pair], _operation(pair), *(word or _GAP for word in pair)])
    return columns(rows)


def columns(rows: Iterable[Sequence[object]]) -> str:
    """Lay rows out so that their cells line up in a terminal."""
    table = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*table, strict=True)]
    lines = (
        "  ".join(
            cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)
        )
        for row in table
    )
    return "".join(line.rstrip() + "\n" for line in lines)


def _width(text: str) -> int:
    """Count terminal cells: two for a wide character such as 语, none for a combining mark."""
    visible = (character for character in text if unicodedata.category(character) != "Mn")
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in visible)
