"""Stage 2 without Kaldi: a lexicon, a flat start, and a graph of our own."""

import logging
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from pyspeech.data.inputs import FeatureSet, Matrix
from pyspeech.errors import UserError, some
from pyspeech.experiment.layout import TRAIN, Experiment
from pyspeech.experiment.system import Job, take_parts
from pyspeech.graphs import kaldi_lang, letters
from pyspeech.graphs.graph import build_graph
from pyspeech.graphs.lexicon import Lexicon
from pyspeech.graphs.states import States
from pyspeech.inference.runner import Runner
from pyspeech.kaldi.tables import read_rows, read_table, read_transcripts, write_table
from pyspeech.search.hmm_alignment import HmmAligner
from pyspeech.storage import atomic, stamps
from pyspeech.tasks.base import labels, left_out
from pyspeech.tasks.base.recognition.graph_files import write_added_lexicon
from pyspeech.tasks.base.recognition.language_model import LanguageModel, check_coverage
from pyspeech.tasks.hybrid.pronouncer import LETTERS_FILE, Pronouncer
from pyspeech.tasks.hybrid.settings import HybridConfig

log = logging.getLogger(__name__)

MAX_ALIGNED_FRAMES = 12_000
"""Alignment holds a score for every frame and state of an utterance."""
_FAULTS = "left_out"


@dataclass(frozen=True)
class OwnTargets:
    experiment: Experiment[HybridConfig]
    folder: Path

    @property
    def lexicon_file(self) -> Path | None:
        """A file or Kaldi's dictionary folder, or None if letters stand in for phones."""
        local = self.experiment.local
        usual = (local / name for name in ("lexicon.txt", "lexiconp.txt", "dict"))
        path = self.experiment.config.targets.lexicon or next(filter(Path.exists, usual), None)
        if path is None or path.is_file() or kaldi_lang.lexicon_in(path):
            return path
        if path.exists():
            raise UserError(
                f"the lexicon {path} is {'a folder' if path.is_dir() else 'a pipe or a device'}; "
                "give a file, or a folder with a lexicon.txt, with --set targets.lexicon=PATH"
            )
        raise UserError(f"there is no lexicon at {path}; give one with --set targets.lexicon=FILE")

    def lexicon_fingerprint(self) -> str:
        path = self.lexicon_file
        return stamps.digest_files(kaldi_lang.lexicon_files(path) if path else [])

    @property
    def language_model(self) -> LanguageModel:
        lexicon = (lambda: self._pronouncer.lexicon) if self.lexicon_file else None
        guesses = self.experiment.config.targets.guess_pronunciations
        return LanguageModel(self.experiment, self.folder, lexicon, guesses)

    def states(self) -> States:
        return States.read(self.folder / States.FILE)

    def _word_counts(self, sets: Iterable[str]) -> Counter[str]:
        texts = (read_transcripts(self.experiment.data / name / "text") for name in sets)
        return Counter(word for text in texts for words in text.values() for word in words)

    @cached_property
    def _pronouncer(self) -> Pronouncer:
        settings = self.experiment.config.targets
        if path := self.lexicon_file:
            lexicon = kaldi_lang.read_lexicon(path, strip_stress=settings.strip_stress)
            return Pronouncer(lexicon, settings.guess_pronunciations)
        return Pronouncer(
            Lexicon({}), letters=set(letters.spell(self._word_counts([TRAIN])).phones)
        )

    @property
    def _source(self) -> str:
        return str(self.lexicon_file or "the alphabet of the training transcripts")

    def _with_own_phones(self, lexicon: Lexicon) -> Lexicon:
        return lexicon.with_own_phones(self.experiment.config.targets.own_phones)

    def save_lexicon(self, model: Path) -> None:
        """Put what `align` needs to pronounce words into a model's folder."""
        if not (path := self.lexicon_file):
            known = sorted(self._pronouncer.letters or ())
            atomic.write_text(model / LETTERS_FILE, "".join(f"{each}\n" for each in known))
        elif path.is_dir():
            self._pronouncer.lexicon.write(model / "lexicon.txt")
        else:
            shutil.copyfile(path, model / "lexicon.txt")

    def flat_start(self, device: str) -> None:
        from pyspeech.tasks.hybrid.flat_start import FlatStart

        settings = self.experiment.config.targets
        self.language_model.check()
        if not self.lexicon_file:
            log.info("There is no lexicon, so words are pronounced as their letters")
            settings = settings.model_copy(update={"states_per_phone": settings.states_per_letter})
        lexicon = self._lexicon_of_transcripts()
        lexicon.write(self.folder / "lexicon.txt")
        features = self._features(TRAIN)
        transcripts = self._transcripts(TRAIN, lexicon)
        chosen = {name: transcripts[name] for name in self._shortest(features, transcripts)}
        states, model = FlatStart(features, chosen, lexicon, settings, device).run()
        states.write(self.folder / States.FILE)
        model.save(self.folder / "aligner.pt")

    def _features(self, name: str) -> FeatureSet:
        from pyspeech.tasks.hybrid.flat_start import input_settings

        settings = input_settings(self.experiment.config.features)
        return FeatureSet(self.experiment.features / name, settings)

    def _lexicon_of_transcripts(self) -> Lexicon:
        """Keep the words that training and CV need, and report those that the lexicon lacks."""
        settings, pronouncer = self.experiment.config.targets, self._pronouncer
        unknown_word, counts = settings.unknown_word, self._word_counts(self.experiment.labelled)
        listed = pronouncer.lexicon.for_words(counts)
        # A lexicon that lacks most of the text is the wrong one to learn from.
        suits = 2 * sum(map(counts.__getitem__, listed.pronunciations)) >= counts.total()
        guessed = pronouncer.missing(counts if suits or not self.lexicon_file else ())
        pronouncer.list_guesses(guessed, self.folder, self.folder, "the transcripts")
        full = self._with_own_phones(pronouncer.lexicon.updated(guessed))
        found = full.for_words(settings.own_phones)
        if absent := [word for word in settings.own_phones if word not in found]:
            raise UserError(f"targets.own_phones: {self._source} lacks {some(absent)}")
        lexicon = full.for_words(counts)
        missing = [(word, count) for word, count in counts.most_common() if word not in lexicon]
        if not missing:
            return lexicon
        listing = self.folder / "unknown_words.txt"
        atomic.write_text(listing, "".join(f"{word} {count}\n" for word, count in missing))
        verb = "lacks" if self.lexicon_file else "cannot spell"
        lacks = (
            f"{self._source} {verb} {len(missing)} words of the transcripts: "
            f"{some(f'{word} ({count})' for word, count in missing)}"
        )
        if 2 * sum(count for _, count in missing) > counts.total():
            advice = "is it the right lexicon?" if self.lexicon_file else "give a lexicon"
            raise UserError(f"{lacks}. That is most of the text; {advice}")
        fate = f"They count as {unknown_word}" if unknown_word else "Their utterances are left out"
        log.warning("%s. %s; %s lists them", lacks, fate, listing)
        if unknown_word is None:
            return lexicon
        return full.for_words([*counts, unknown_word]).with_unknown(unknown_word)

    def _transcripts(self, name: str, lexicon: Lexicon) -> dict[str, list[str]]:
        unknown_word = self.experiment.config.targets.unknown_word
        return {
            utterance: [word if word in lexicon else str(unknown_word) for word in words]
            for utterance, words in read_transcripts(
                self.experiment.features / name / "text"
            ).items()
            if unknown_word or all(word in lexicon for word in words)
        }

    def _shortest(self, features: FeatureSet, transcripts: dict[str, list[str]]) -> list[str]:
        """Choose utterances for the flat start, each at one speed: its own, if that is there."""
        sources = features.folder / "utt2uniq"
        source_of = read_table(sources) if sources.exists() else {}
        one_each: dict[str, str] = {}
        for name in transcripts:
            source = source_of.get(name, name)
            if features.frames[name] <= MAX_ALIGNED_FRAMES and (
                name == source or source not in one_each
            ):
                one_each[source] = name
        if not one_each:
            raise UserError(
                "no training utterance is left: each has a word that the lexicon lacks, or over "
                f"{MAX_ALIGNED_FRAMES} frames. Extend the lexicon, or cut them with `segments`"
            )
        names = sorted(one_each.values(), key=features.frames.__getitem__)
        totals = np.cumsum([features.frames[name] for name in names])
        limit = self.experiment.config.targets.flat_start.max_frames
        return sorted(names[: max(1, int(np.searchsorted(totals, limit, "right")))])

    def align(self, job: Job) -> None:
        from pyspeech.tasks.hybrid.flat_start import network_settings
        from pyspeech.tasks.hybrid.model import AcousticModel

        settings = network_settings(self.experiment.config.targets)
        runner = AcousticModel.load(self.folder / "aligner.pt", settings, job.device).runner()
        for name in self.experiment.labelled:
            labels.write_part(self.folder / name, job.number, self._align_set(name, job, runner))

    def _align_set(self, name: str, job: Job, runner: Runner) -> Iterator[labels.Labelled]:
        """The job's alignments. The utterances that it leaves out go to a table of faults."""
        lexicon = Lexicon.read(self.folder / "lexicon.txt")
        aligner, transcripts = HmmAligner(lexicon, self.states()), self._transcripts(name, lexicon)
        features = self._features(name)
        faults = {}

        def inputs() -> Iterator[tuple[str, Matrix]]:
            for key in job.work_through(list(features.frames), f"aligning {name}"):
                if key not in transcripts:
                    faults[key] = "the lexicon lacks one of its words"
                elif (frames := features.frames[key]) > MAX_ALIGNED_FRAMES:
                    faults[key] = (
                        f"{frames} frames are over the limit of {MAX_ALIGNED_FRAMES}; "
                        "cut it with `segments`"
                    )
                else:
                    yield key, features.read(key)

        for key, outputs in runner.run(inputs()):
            if alignment := aligner.hmm(transcripts[key]).align(outputs["log_likelihoods"]):
                yield key, alignment.states
            else:
                faults[key] = f"{features.frames[key]} frames are too few for its words"
        write_table(self.folder / name / f"{_FAULTS}.{job.number}", faults)

    def join_alignments(self) -> None:
        """Join the jobs' tables, and say how many utterances of each set were left out."""
        for name in self.experiment.labelled:
            if faults := dict(sorted(take_parts(self.folder / name, f"{_FAULTS}.[0-9]*"))):
                total = sum(1 for _ in read_rows(self.experiment.features / name / "utt2spk"))
                left_out.report(name, faults, total, self.experiment.folder)
            labels.join_parts(self.folder / name, self.states().count)

    def build_graph(self) -> None:
        model, graph = self.language_model, self.language_model.graph
        grammar, pronouncer = model.grammar(), self._pronouncer
        added = model.added_lexicon(self.experiment.config.targets.strip_stress)
        words = grammar.words | self._word_counts([TRAIN]).keys()
        guessed = pronouncer.missing(words - added.for_words(words).pronunciations.keys())
        lexicon = self._with_own_phones(pronouncer.lexicon.updated(guessed).updated(added))
        with atomic.building(graph) as folder:
            build_graph(lexicon, self.states(), grammar, folder)
            pronouncer.list_guesses(guessed, folder, graph, "the graph")
            write_added_lexicon(guessed.updated(added) if self.lexicon_file else added, folder)
            check_coverage(folder, grammar.source, self.experiment.data)
