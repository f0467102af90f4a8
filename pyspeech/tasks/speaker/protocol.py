"""What is asked of a set's embeddings: its trials, and whom each utterance is closest to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pyspeech.errors import UserError, some
from pyspeech.kaldi.layout import speaker_table
from pyspeech.kaldi.tables import read_table, read_transcripts
from pyspeech.scoring.fusion import Fusion
from pyspeech.scoring.trials import Trials
from pyspeech.scoring.verification import Floats
from pyspeech.tasks.speaker.settings import TrialSettings

Embeddings = Mapping[str, np.ndarray]


def protocol_files(data: Path, settings: TrialSettings) -> tuple[Path, Path]:
    """Where the trials and enrolments of a set's data directory are, if it has any."""
    return (
        settings.lists.get(data.name, data / "trials"),
        settings.enrolments.get(data.name, data / "enrolment"),
    )


@dataclass(frozen=True)
class Protocol:
    utt2spk: Mapping[str, str]
    trials: Trials
    enrolments: Mapping[str, Sequence[str]]
    """The utterances behind each name in the trials that is not itself one."""

    @classmethod
    def read(cls, data: Path, features: Path, settings: TrialSettings) -> "Protocol":
        """`features` is the copy of `data` that has features, and lacks any skipped utterance."""
        utt2spk = read_table(features / "utt2spk")
        listed, table = protocol_files(data, settings)
        if not listed.exists():
            if table.exists():
                raise UserError(f"{table} needs trials that name its entries; add {listed}")
            return cls(utt2spk, Trials.among(utt2spk, settings.max_pairs), {})
        enrolments = read_transcripts(table) if table.exists() else {}
        for name, utterances in enrolments.items():
            if absent := [utterance for utterance in utterances if utterance not in utt2spk]:
                raise UserError(f"{table}: {name} is given {some(absent)}, which {features} lacks")
            if not utterances or name in utt2spk:
                raise UserError(f"{table}: expected a new name, then utterances, but found {name}")
        trials = Trials.read(listed).matched_to([*utt2spk, *enrolments], listed, str(features))
        return cls(utt2spk, trials, enrolments)

    def score(self, backend: Fusion, embeddings: Embeddings) -> Floats:
        groups = [self.enrolments.get(name, [name]) for name in self.trials.names]
        return backend.score(_enrol(backend, embeddings, groups), self.trials.pairs)

    def identify(self, backend: Fusion, embeddings: Embeddings, most: int) -> dict[str, str]:
        """Enrol each speaker from its first utterances, and name the speaker of every other."""
        spoken = {s: names for s, names in speaker_table(self.utt2spk).items() if len(names) > 1}
        if len(spoken) < 2:
            return {}
        enrolled = [names[: min(most, len(names) // 2)] for names in spoken.values()]
        pairs = zip(spoken.values(), enrolled, strict=True)
        tests = [name for names, first in pairs for name in names[len(first) :]]
        found = backend.identify(
            _enrol(backend, embeddings, enrolled),
            _enrol(backend, embeddings, [[name] for name in tests]),
        )
        speakers = list(spoken)
        return {name: speakers[row] for name, row in zip(tests, found.tolist(), strict=True)}


def _enrol(
    backend: Fusion, embeddings: Embeddings, groups: Sequence[Sequence[str]]
) -> list[Floats]:
    return backend.enrol(np.array([embeddings[name] for name in names], float) for names in groups)
