"""The end-to-end recogniser's part in stages 2 to 5."""

import logging
import shutil
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyspeech.data.inputs import FeatureSet
from pyspeech.errors import UserError, some
from pyspeech.experiment.final import MODEL_FILE, WEIGHTS_FILE, open_final
from pyspeech.experiment.layout import DEV, TRAIN
from pyspeech.experiment.system import Job, Queue
from pyspeech.graphs.graph import GRAPH_FILE, WORDS_FILE, build_ctc_graph
from pyspeech.graphs.lexicon import Lexicon
from pyspeech.inference.recogniser import Recogniser
from pyspeech.kaldi.tables import read_transcripts
from pyspeech.storage import atomic
from pyspeech.tasks.asr.settings import AsrConfig
from pyspeech.tasks.base import labels, left_out, tokenising
from pyspeech.tasks.base.inventories import token_inventory, token_labels
from pyspeech.tasks.base.recognition.graph_files import install_graph, write_added_lexicon
from pyspeech.tasks.base.recognition.language_model import LanguageModel, check_coverage
from pyspeech.tasks.base.recognition.scoring import Scorer
from pyspeech.tasks.base.recognition.system import RecogniserSystem, Transcripts
from pyspeech.tokens.vocabulary import TOKENS_FILE, Vocabulary

if TYPE_CHECKING:
    from torch import nn

    from pyspeech.tasks.asr.task import AsrTask
    from pyspeech.tasks.base.ctc.utterances import Utterances

log = logging.getLogger(__name__)

# A CTC graph takes more time and memory for each n-gram than a hybrid's.
_NGRAMS = 300_000


class AsrSystem(RecogniserSystem[AsrConfig]):
    config_class = AsrConfig
    max_decoded_frames = 12_000

    @property
    def language_model(self) -> LanguageModel:
        def lexicon() -> Lexicon:
            return Vocabulary.read(self.targets).lexicon or Lexicon({})

        has_lexicon = self.config.tokens.kind == "phones" and self._lexicon_file
        return LanguageModel(
            self.experiment, self.targets, lexicon if has_lexicon else None, usual_ngrams=_NGRAMS
        )

    @property
    def _graph(self) -> Path | None:
        return self.language_model.graph if self.config.decode.search == "graph" else None

    @property
    def _lexicon_file(self) -> Path | None:
        return tokenising.lexicon_file(self.config.tokens, self.experiment.local)

    def check(self) -> None:
        super().check()
        decode = self.config.decode
        if decode.idle:
            log.warning("decode.search %s makes no use of %s", decode.search, some(decode.idle))
        for path in self.config.decode.ensemble:
            _, other = open_final(path)
            if not isinstance(other, AsrConfig):
                raise UserError(f"decode.ensemble: {path} is not an end-to-end model")
            rate = {"sample_rate": self.config.features.sample_rate or other.features.sample_rate}
            pairs = {
                "features": (other.features, self.config.features.model_copy(update=rate)),
                "input": (other.input, self.config.input),
                "model.subsampling": (other.model.subsampling, self.config.model.subsampling),
                "outputs": (
                    (other.has_ctc, not other.decoder, other.transducer),
                    (self.config.has_ctc, not self.config.decoder, None),
                ),
            }
            if unlike := [name for name, (theirs, ours) in pairs.items() if theirs != ours]:
                raise UserError(f"decode.ensemble: {path} differs in its {' and '.join(unlike)}")

    # Stage 2

    def target_settings(self) -> Mapping[str, Any]:
        tokens = self.config.tokens.model_dump(mode="json", exclude_defaults=True)
        return {**tokens, "more_dev_sets": list(self.config.more_dev_sets)}

    def target_inputs(self) -> Mapping[str, str]:
        self.require_transcripts(*self.experiment.labelled)
        return tokenising.fingerprint(self.config.tokens, self.experiment.local)

    def make_targets(self, queue: Queue) -> list[Path]:
        queue.submit(self.tokenise)
        archives = (self.targets / name / "ali.1.ark" for name in self.experiment.labelled)
        return [self.targets / TOKENS_FILE, *archives]

    def tokenise(self, job: Job) -> None:
        sentences = read_transcripts(self.experiment.data / TRAIN / "text").values()
        vocabulary = tokenising.learn_vocabulary(
            self.config.tokens, sentences, self.experiment.local
        )
        vocabulary.write(self.targets)
        log.info("%d tokens: %s", vocabulary.size - 1, vocabulary.kind)
        for name in self.experiment.labelled:
            text = read_transcripts(self.experiment.features / name / "text")
            if vocabulary.lexicon:
                _report_unknown_words(text, vocabulary.lexicon, name)
            tokenising.write_labels(vocabulary, text, self.targets / name)

    def prepare_inference(self, queue: Queue) -> None:
        super().prepare_inference(queue)
        if self._graph and not (self._graph / GRAPH_FILE).exists():
            queue.submit(self.build_graph)
        ours = (self.targets / TOKENS_FILE).read_bytes()
        for path in self.config.decode.ensemble:
            if (open_final(path)[0] / TOKENS_FILE).read_bytes() != ours:
                raise UserError(f"decode.ensemble: {path} differs in its tokens")

    def build_graph(self, job: Job) -> None:
        vocabulary, model = Vocabulary.read(self.targets), self.language_model
        grammar, added = model.grammar(), Lexicon({})
        if vocabulary.lexicon:
            added = model.added_lexicon(self.config.tokens.strip_stress)
        vocabulary = vocabulary.with_words(added)
        with atomic.building(model.graph) as folder:
            build_ctc_graph(vocabulary.spellings, vocabulary.separator, grammar, folder)
            write_added_lexicon(added, folder)
            check_coverage(folder, grammar.source, self.experiment.data)

    # Stage 3

    def build_task(self) -> "AsrTask":
        from pyspeech.tasks.asr.task import AsrTask

        vocabulary = Vocabulary.read(self.targets)
        sets = {name: self._utterances(name, vocabulary) for name in self.experiment.labelled}
        task = AsrTask(self.config, vocabulary, sets.pop(TRAIN), sets.pop(DEV), sets)
        task.output_inventory = token_inventory(vocabulary, task.model_for, self.experiment.data)
        return task

    def _utterances(self, name: str, vocabulary: Vocabulary) -> "Utterances":
        from pyspeech.tasks.base.ctc.utterances import Utterances, usable

        features = FeatureSet(self.experiment.features / name, self.config.input)
        tokens = labels.Labels.open(self.targets / name)
        longest, encoder = self.config.batches.max_length, self.config.model
        ctc_encoder = encoder if self.config.has_ctc else None
        names = usable(features, tokens, longest, ctc_encoder, self.experiment.folder)
        references = {} if name == TRAIN else self._as_output(features.folder, vocabulary)
        return Utterances(features, tokens, names, references)

    def _as_output(self, data: Path, vocabulary: Vocabulary) -> Transcripts:
        """Transcripts as the network writes them: words, or their phones."""
        text = read_transcripts(data / "text")
        if not self._lexicon_file:
            return text
        encoded = {key: vocabulary.encode(words) for key, words in text.items()}
        return {key: vocabulary.decode(ids) for key, ids in encoded.items() if ids is not None}

    def save_model(self, model: "nn.Module", folder: Path) -> None:
        from pyspeech.tasks.asr.model import AsrModel

        assert isinstance(model, AsrModel)
        vocabulary = Vocabulary.read(self.targets)
        model.save(folder / WEIGHTS_FILE, token_labels(vocabulary))
        vocabulary.write(folder)

    # Stages 4 and 5

    def search_files(self) -> list[Path]:
        graph = [self._graph / GRAPH_FILE, self._graph / WORDS_FILE] if self._graph else []
        return [
            *graph,
            *(open_final(path)[0] / WEIGHTS_FILE for path in self.config.decode.ensemble),
        ]

    def install_search(self, folder: Path) -> None:
        install_graph(folder, self._graph)
        shutil.rmtree(folder / "ensemble", ignore_errors=True)
        for number, path in enumerate(self.config.decode.ensemble, 1):
            member = folder / "ensemble" / str(number)
            member.mkdir(parents=True)
            for name in (MODEL_FILE, WEIGHTS_FILE):
                shutil.copyfile(open_final(path)[0] / name, member / name)

    @classmethod
    def open_recogniser(
        cls, config: AsrConfig, folder: Path, searches: Sequence[Any], device: str
    ) -> Recogniser:
        from pyspeech.tasks.asr.recogniser import AsrRecogniser

        return AsrRecogniser(config, folder, searches, device)

    @property
    def _gives_phones(self) -> bool:
        """A graph turns a lexicon's phones back into words."""
        return self.config.tokens.kind == "phones" and not (self._graph and self._lexicon_file)

    def references(self, data: Path) -> Transcripts:
        if self._gives_phones:
            return self._as_output(data, Vocabulary.read(self.targets))
        return super().references(data)

    def known_words(self, words: set[str]) -> Collection[str] | None:
        if self._graph:
            return super().known_words(words)
        if not (self.experiment.final / MODEL_FILE).exists():  # A user's own stage 4 needs none.
            return None
        return Vocabulary.read(self.experiment.final).spellings(words)

    def scorer(self) -> Scorer:
        scorer = super().scorer()
        return replace(scorer, unit="phones") if self._gives_phones else scorer


def _report_unknown_words(text: Transcripts, lexicon: Lexicon, name: str) -> None:
    counts = Counter(word for words in text.values() for word in words)
    known = lexicon.for_words(counts)
    if missing := [f"{word} ({n})" for word, n in counts.most_common() if word not in known]:
        lost = sum(any(word not in known for word in words) for words in text.values())
        summary = left_out.summary(name, lost, len(text))
        log.warning("%s, for words that the lexicon lacks: %s", summary, some(missing))
