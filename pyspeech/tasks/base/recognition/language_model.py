"""The language model of a decoding graph, its new words, and where that graph is kept."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyspeech.errors import UserError, some
from pyspeech.experiment.layout import DEV, TRAIN, Experiment
from pyspeech.graphs import kaldi_lang, ngram
from pyspeech.graphs.grammar import Grammar, NgramGrammar
from pyspeech.graphs.lexicon import Lexicon
from pyspeech.graphs.lexicon_entries import read_entries
from pyspeech.graphs.word_table import WORDS_FILE
from pyspeech.kaldi.tables import read_transcripts
from pyspeech.lm import new_words
from pyspeech.lm.arpa import is_arpa
from pyspeech.lm.from_text import build_model
from pyspeech.lm.model import NgramModel
from pyspeech.lm.text import Text
from pyspeech.lm.vocabulary import as_spelled_in, is_unknown
from pyspeech.search.graph_decoder import spoken_words
from pyspeech.storage import stamps
from pyspeech.tasks.base.recognition.settings import SearchSettings
from pyspeech.tokens.normalisation import Normaliser

log = logging.getLogger(__name__)

RESCORING_ORDER, RESCORING_NGRAMS = 4, 3_000_000
MAX_WORDS = 200_000
MAX_GUESSED_WORDS = 20_000
"""Of a text's words that the lexicon lacks. The rarer ones are mostly names and misprints."""
MAX_SPELLED_WORDS = 60_000
"""Of a text's words, where there is no lexicon."""

_USUAL_NAMES = ("lm.arpa", "lm.arpa.gz", "lm.txt", "lm.txt.gz", f"lang/{kaldi_lang.GRAMMAR_FILE}")


def check_coverage(graph: Path, source: Path, data: Path) -> None:
    """Warn of a graph that cannot give most of dev's words, as when their case differs."""
    known = set(spoken_words(graph / WORDS_FILE).values())
    spoken = [word for words in read_transcripts(data / DEV / "text").values() for word in words]
    missing = Counter(word for word in spoken if word not in known)
    if 2 * missing.total() > len(spoken):
        log.warning(
            "most words of dev, such as %s, cannot be recognised, because the graph lacks them. "
            "Its words come from %s, and include %s. The language model and any lexicon must "
            "have the words of the transcripts, and the language model must match their case",
            some((word for word, _ in missing.most_common()), 3),
            source,
            some(sorted(known), 3),
        )


@dataclass(frozen=True)
class LanguageModel:
    experiment: Experiment[Any]
    targets: Path
    lexicon: Callable[[], Lexicon] | None = None
    """Reads the lexicon of training. A model without one spells its words."""
    guesses: bool = False
    """Whether words that the lexicon lacks get a pronunciation."""
    usual_ngrams: int = 1_000_000

    @property
    def settings(self) -> SearchSettings:
        settings: SearchSettings = self.experiment.config.decode
        return settings

    @property
    def _transcripts(self) -> Path:
        return self.experiment.data / TRAIN / "text"

    @property
    def given(self) -> Path | None:
        """An ARPA file, plain text or a G.fst; None for a model of the transcripts alone."""
        usual = (self.experiment.local / name for name in _USUAL_NAMES)
        path = self.settings.language_model or next(filter(Path.exists, usual), None)
        if path and path.is_dir():
            if (path / kaldi_lang.GRAMMAR_FILE).is_file():
                return path / kaldi_lang.GRAMMAR_FILE
            raise UserError(
                f"the language model {path} is a folder; give an ARPA file, plain text or Kaldi's "
                "data/lang with a G.fst, with --set decode.language_model=PATH"
            )
        return path

    @property
    def _lang(self) -> Path | None:
        given = self.given
        return given.parent if given and given.name == kaldi_lang.GRAMMAR_FILE else None

    @property
    def text(self) -> Path | None:
        """What was given, if that is plain text."""
        given = self.given
        return given if given and not self._lang and not is_arpa(given) else None

    def check(self) -> None:
        """Read what was given, so that a faulty file is found before any long work."""
        if self._lang:
            kaldi_lang.CompiledGrammar.read(self._lang)
        given = None if self._lang else self.given
        for source in filter(None, (given, self.settings.rescore_ngram)):
            if is_arpa(source):
                NgramModel.read(source)
            else:
                Text.read([source])
        self.added_lexicon(strip_stress=False)

    @property
    def graph(self) -> Path:
        """A folder named for the content of all that goes into it, so that no graph is stale."""

        def folder(*sources: object) -> Path:
            return self.targets / f"graph-{stamps.digest(sources)[:8]}"

        settings = self.settings
        files = (
            kaldi_lang.lang_files(self._lang) if self._lang else [self.given or self._transcripts]
        )
        sources: list[object] = [
            stamps.digest_files(files),
            None if self.given else settings.ngram_order,
        ]
        if self.text:
            sources.append(self._text_sources())
        sources += self._listed_sources()
        if self._extends_arpa:
            sources.append("extended")
        if self.given or not self.lexicon:
            return folder(*sources)
        # Release 0.1's graph has only the transcripts' words, and still serves its experiments.
        if settings.cover_lexicon and folder(*sources).exists():
            return folder(*sources)
        return folder(*sources, settings.cover_lexicon)

    # Words

    def added_lexicon(self, strip_stress: bool) -> Lexicon:
        """The pronunciations of a data/lang and of `decode.lexicon`."""
        added = Lexicon({})
        if self._lang and self.lexicon:
            added = kaldi_lang.read_lang_lexicon(self._lang, strip_stress=strip_stress)
        if path := self.settings.lexicon:
            if kaldi_lang.lexicon_in(path):
                return added.updated(kaldi_lang.read_lexicon(path, strip_stress=strip_stress))
            if entries := [entry for entry in read_entries(path) if entry[2]]:
                return added.updated(Lexicon.of_entries(path, entries, strip_stress))
        return added

    def _listed_words(self) -> list[str]:
        """The words of `decode.lexicon`, with or without pronunciations."""
        if not (path := self.settings.lexicon):
            return []
        if kaldi_lang.lexicon_in(path):
            return kaldi_lang.read_lexicon(path).spoken_words()
        if not (entries := read_entries(path)):
            raise UserError(f"{path}: the lexicon is empty; each line takes a word and its phones")
        return [word for _, word, _, _ in entries]

    def grammar(self) -> Grammar:
        """The graph's model, with the words that only a lexicon has."""
        if self._lang:
            compiled = kaldi_lang.CompiledGrammar.read(self._lang)
            if lacking := _lacking(compiled.words, self._listed_words()):
                log.warning("%s cannot give new words: %s", compiled.source, some(lacking))
            return compiled
        model = self._with_listed_words(NgramModel.read(path := self.arpa()), bool(self.text))
        if not self.given and self.lexicon and self.settings.cover_lexicon:
            model = self._covering(model, self.lexicon().spoken_words())
        if self.lexicon and self._extends_arpa:
            model = _extended(model, self.lexicon().spoken_words())
        return NgramGrammar(self.given or path, model)

    @property
    def _extends_arpa(self) -> bool:
        is_arpa_file = self.given and not (self._lang or self.text)
        return bool(self.settings.extend_arpa and self.lexicon and is_arpa_file)

    def _with_listed_words(self, model: NgramModel, is_of_text: bool) -> NgramModel:
        # A model of text gives next to nothing to a word that only the lexicon has.
        new = (as_spelled_in if is_of_text else _lacking)(model.words, self._listed_words())
        if not new:
            return model
        probability = self.settings.new_word_probability
        probability = probability or new_words.average_probability(model, len(new))
        log.info("The probability of each new word, such as %s, is %.2g", new[0], probability)
        return new_words.with_words(model, new, probability)

    def _listed_sources(self) -> list[object]:
        """What `decode.lexicon`'s part in a model depends on."""
        if not (path := self.settings.lexicon):
            return []
        files = kaldi_lang.lexicon_files(path)
        return [stamps.digest_files(files), self.settings.new_word_probability]

    def _covering(self, model: NgramModel, words: Iterable[str]) -> NgramModel:
        if not (unseen := _lacking(model.words, words)):
            return model
        text = Text.of(read_transcripts(self._transcripts).values())
        return new_words.with_words(model, unseen, new_words.unseen_probability(text, len(unseen)))

    # ARPA files

    def arpa(self) -> Path:
        """The graph's model before new words. It is estimated here, unless it was given."""
        if text := self.text:
            return self._of_text(text, self.settings.ngram_order, self._max_ngrams)
        if self.given:
            return self.given
        path = self.targets / f"{self.settings.ngram_order}-gram.arpa"
        ngram.estimate(
            read_transcripts(self._transcripts).values(), self.settings.ngram_order, path
        )
        log.info("Estimated %s from the training transcripts", path)
        return path

    def rescoring_path(self, source: Path) -> Path:
        """Where `rescoring_arpa` finds or keeps its model."""
        size = RESCORING_ORDER, RESCORING_NGRAMS
        path = source if is_arpa(source) else self._path_of_text(source, *size)
        if not (listed := self._listed_sources()):
            return path
        return self._kept_model([stamps.digest_files([source]), path.name, listed])

    def rescoring_arpa(self, source: Path) -> Path:
        """An ARPA file, or a larger model of a text, with the new words. Call it in a job."""
        is_text = not is_arpa(source)
        plain = self._of_text(source, RESCORING_ORDER, RESCORING_NGRAMS) if is_text else source
        if not (path := self.rescoring_path(source)).exists():
            self._with_listed_words(NgramModel.read(plain), is_text).write(path)
        return path

    @property
    def _max_ngrams(self) -> int:
        return self.settings.max_ngrams or self.usual_ngrams

    def _text_sources(self) -> list[object]:
        """What a model of text depends on, beside that text and the targets."""
        sets = (self.experiment.data / name / "text" for name in (TRAIN, DEV))
        files = [stamps.digest_files([path]) for path in sets]
        sources = [files, self.settings.ngram_order, self._max_ngrams, self.settings.cover_lexicon]
        normaliser = Normaliser.of_data(self._transcripts.parent)
        return [*sources, normaliser.language] if normaliser else [*sources]

    def _path_of_text(self, text: Path, order: int, max_ngrams: int) -> Path:
        sources = [stamps.digest_files([text]), self._text_sources(), order, max_ngrams]
        return self._kept_model(sources)

    def _kept_model(self, sources: object) -> Path:
        return self.targets / f"lm-{stamps.digest(sources)[:8]}.arpa.gz"

    def _of_text(self, text: Path, order: int, max_ngrams: int) -> Path:
        if (path := self._path_of_text(text, order, max_ngrams)).exists():
            return path
        if not self._transcripts.exists():
            raise UserError(
                f"a language model of {text} needs the training transcripts, {self._transcripts}; "
                "make an ARPA file with `pyspeech lm estimate`, and give that"
            )
        log.info("Estimating a language model from %s and the training transcripts", text)
        train, dev = (
            read_transcripts(self.experiment.data / name / "text").values() for name in (TRAIN, DEV)
        )
        unlisted = MAX_GUESSED_WORDS * self.guesses if self.lexicon else MAX_SPELLED_WORDS
        normaliser = Normaliser.of_data(self._transcripts.parent)
        build_model(
            [text],
            train,
            dev,
            self.lexicon().spoken_words() if self.lexicon else (),
            order=order,
            max_ngrams=max_ngrams,
            # Pruning keeps every 1-gram, so words must leave room for longer n-grams.
            max_words=min(MAX_WORDS, self._max_ngrams // 2),
            max_unlisted_words=unlisted,
            cover_lexicon=self.settings.cover_lexicon,
            normalise=normaliser.words if normaliser else None,
        ).write(path)
        return path


def _extended(model: NgramModel, words: Iterable[str]) -> NgramModel:
    """A model without the unknown word is meant to allow only its own words."""
    if not (any(map(is_unknown, model.words)) and (new := _lacking(model.words, words))):
        return model
    log.info("Adding the %d words of the lexicon that the language model lacks", len(new))
    return new_words.with_words(model, new, new_words.average_probability(model, len(new)))


def _lacking(known: Collection[str], listed: Iterable[str]) -> list[str]:
    """The listed words that are not known in any case, in the case of those that are."""
    return [word for word in as_spelled_in(known, listed) if word not in known]
