"""The speaker recogniser's part in stages 2 to 5."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pyspeech.errors import UserError, some
from pyspeech.experiment.final import WEIGHTS_FILE
from pyspeech.experiment.layout import DEV, TRAIN
from pyspeech.experiment.system import Job, Queue, Result, System, take_parts
from pyspeech.kaldi.archive import ArchiveWriter, read_scp
from pyspeech.kaldi.tables import read_table, write_table
from pyspeech.scoring.fusion import Fusion
from pyspeech.scoring.trials import Trials
from pyspeech.scoring.verification import ErrorCurve, Floats, summary
from pyspeech.storage import stamps
from pyspeech.tasks.base.inventories import find_beside, labelled
from pyspeech.tasks.base.job_inputs import read_share
from pyspeech.tasks.speaker import decision, error_analysis, speech_index
from pyspeech.tasks.speaker.protocol import Embeddings, Protocol, protocol_files
from pyspeech.tasks.speaker.settings import MAX_FRAMES, SpeakerConfig
from pyspeech.tasks.speaker.speech import SpeechSet

if TYPE_CHECKING:
    from torch import nn

    from pyspeech.engine.inventory import Source
    from pyspeech.tasks.speaker.task import SpeakerTask

log = logging.getLogger(__name__)

SPEAKERS_FILE = "speakers.txt"
EMBEDDINGS_FILE = "embeddings.scp"
TRIALS_FILE = "trials.txt"
SCORES_FILE = "scores.txt"
IDENTIFIED_FILE = "identified.txt"


class SpeakerSystem(System[SpeakerConfig]):
    config_class = SpeakerConfig

    def _utt2spk(self, name: str) -> dict[str, str]:
        return read_table(self.experiment.features / name / "utt2spk")

    def _speech(self, name: str) -> SpeechSet:
        return SpeechSet(self.experiment.features / name, self.config)

    def _protocol(self, name: str) -> Protocol:
        data, features = self.experiment.data / name, self.experiment.features / name
        return Protocol.read(data, features, self.config.trials)

    # Stage 2

    def target_settings(self) -> Mapping[str, Any]:
        return {"more_dev_sets": list(self.config.more_dev_sets)}

    def make_targets(self, queue: Queue) -> list[Path]:
        speakers = sorted(set(self._utt2spk(TRAIN).values()))
        for name in self.experiment.labelled:
            utt2spk = self._utt2spk(name)
            own = set(utt2spk.values())
            if not 1 < len(own) < len(utt2spk):
                raise UserError(
                    f"{self.experiment.data / name} needs two speakers or more, and two utterances "
                    f"by one of them, but it has {len(utt2spk)} by {len(own)}. Give it more; "
                    "where a recipe holds dev out of train, change data.dev_share"
                )
        write_table(self.targets / SPEAKERS_FILE, {name: n for n, name in enumerate(speakers)})
        log.info("%d training speakers, counting each speed as another", len(speakers))
        return [self.targets / SPEAKERS_FILE]

    def prepare_inference(self, queue: Queue) -> None:
        """Find, before training, what would stop stage 4. Then index the training set."""
        trained = set(self._utt2spk(TRAIN).values())
        for name in self.experiment.evaluated:
            self._protocol(name)
            if heard := sorted(trained.intersection(self._utt2spk(name).values())):
                log.warning("the EER of %s will flatter: train has %s too", name, some(heard))
        self.refuse_long_utterances(MAX_FRAMES, "embedding")
        train = self._speech(TRAIN)
        if not speech_index.SpeechIndex.open(self._index_path, train):
            queue.submit(self.index_speech, jobs := self.count_jobs(queue, [TRAIN]))
            speech_index.join_parts(self._index_path, jobs, train)

    @property
    def _index_path(self) -> Path:
        return speech_index.index_path(self.targets, self.experiment.features / TRAIN, self.config)

    def index_speech(self, job: Job) -> None:
        speech_index.write_part(self._index_path, job, self._speech(TRAIN), self.config)

    # Stage 3

    def build_task(self) -> "SpeakerTask":
        from pyspeech.engine.inventory import Inventory
        from pyspeech.tasks.speaker.task import SpeakerTask

        sets = {name: self._speech(name) for name in self.experiment.labelled}
        index = speech_index.SpeechIndex.open(self._index_path, sets[TRAIN])
        task = SpeakerTask(self.config, sets.pop(TRAIN), sets.pop(DEV), sets, index)
        labels = _labels(self.targets / SPEAKERS_FILE)
        recover = partial(_recover_labels, data=self.experiment.data)
        task.output_inventory = Inventory(labels, task.model_for, recover)
        return task

    def export(self, model: "nn.Module", folder: Path) -> None:
        from pyspeech.tasks.speaker.model import SpeakerModel

        assert isinstance(model, SpeakerModel)
        model.save(folder / WEIGHTS_FILE, _labels(self.targets / SPEAKERS_FILE))

    # Stage 4

    @property
    def inferred_sets(self) -> tuple[str, ...]:
        """The back end is fitted to the embeddings of the training set."""
        return self.experiment.sets

    def inference_inputs(self) -> Mapping[str, Any]:
        trials = self.config.trials
        sets = (self.experiment.data / name for name in self.experiment.evaluated)
        files = (path for data in sets for path in protocol_files(data, trials))
        return {
            "backend": self.config.backend.model_dump(mode="json"),
            "trials": trials.model_dump(mode="json", exclude={"lists", "enrolments"}),
            "lists": [stamps.digest_files([path]) for path in files],
        }

    def choose_on_dev(self, queue: Queue) -> list[Path]:
        """Fit the back end to train's embeddings, and choose the threshold on dev's trials."""
        self._submit_embedding(queue, self.embed_train_and_dev, (TRAIN, DEV))
        queue.submit(self.choose_threshold)
        return [self.experiment.final / decision.FILE_NAME, *self._files([DEV])]

    def infer(self, queue: Queue) -> list[Path]:
        others = self.experiment.evaluated[1:]
        self._submit_embedding(queue, self.embed, others)
        queue.submit(self.compare)
        return self._files(others)

    def _files(self, sets: Sequence[str]) -> list[Path]:
        return [path for name in sets for path in (self.experiment.folder / name).iterdir()]

    def _submit_embedding(
        self, queue: Queue, work: Callable[[Job], None], sets: Sequence[str]
    ) -> None:
        queue.submit(work, self.count_jobs(queue, sets), gpu=True)
        for folder in (self.experiment.folder / name for name in sets):
            write_table(folder / EMBEDDINGS_FILE, dict(take_parts(folder, "embeddings.*.scp")))

    def embed_train_and_dev(self, job: Job) -> None:
        self._embed((TRAIN, DEV), job)

    def embed(self, job: Job) -> None:
        self._embed(self.experiment.evaluated[1:], job)

    def _embed(self, sets: Sequence[str], job: Job) -> None:
        from pyspeech.tasks.speaker.model import SpeakerModel

        model = SpeakerModel.load(self.experiment.final / WEIGHTS_FILE, self.config, job.device)
        for name in sets:
            speech, folder = self._speech(name), (self.experiment.folder / name).absolute()
            utterances = list(speech.frames)
            if name == TRAIN:
                step = -(-len(utterances) // self.config.backend.max_utterances)
                utterances = utterances[::step]
            inputs = read_share(speech, job, f"embedding {name}", utterances)
            files = (folder / f"embeddings.{job.number}.{kind}" for kind in ("ark", "scp"))
            with ArchiveWriter(*files) as writer:
                # Only a training utterance can be over the limit.
                for key, vector in model.embed((key, x[:MAX_FRAMES]) for key, x in inputs):
                    writer.write(key, vector)

    def choose_threshold(self, job: Job) -> None:
        backend = self._fit_backend()
        self._compare(DEV, backend)
        decision.DecisionRule(backend, self._curve(DEV)[2].threshold).write(self.experiment.final)

    def compare(self, job: Job) -> None:
        backend = decision.DecisionRule.read(self.experiment.final).backend
        for name in self.experiment.evaluated[1:]:
            self._compare(name, backend)

    def _compare(self, name: str, backend: Fusion) -> None:
        folder = self.experiment.folder / name
        protocol, embeddings = self._protocol(name), self._embeddings(name)
        if not protocol.trials.has_both_kinds:
            log.warning("%s is only embedded: it has no trial list or too few speakers", name)
            return
        protocol.trials.write(folder / TRIALS_FILE)
        protocol.trials.write_scores(folder / SCORES_FILE, protocol.score(backend, embeddings))
        enrolled = self.config.trials.enrolled_utterances
        write_table(folder / IDENTIFIED_FILE, protocol.identify(backend, embeddings, enrolled))

    def _embeddings(self, name: str) -> Embeddings:
        return dict(read_scp(self.experiment.folder / name / EMBEDDINGS_FILE))

    def _fit_backend(self) -> Fusion:
        embeddings, utt2spk = self._embeddings(TRAIN), self._utt2spk(TRAIN)
        speakers = [utt2spk[name] for name in embeddings]
        if not 1 < len(set(speakers)) < len(speakers):
            raise UserError("backend.max_utterances leaves too few for each speaker; raise it")
        vectors = np.array(list(embeddings.values()), float)
        return Fusion.fit(vectors, speakers, self.config.embedding_size, self.config.backend)

    # Stage 5

    def scoring_inputs(self) -> Mapping[str, Any]:
        return self.config.score.model_dump(mode="json")

    def _curve(self, name: str) -> tuple[Trials, Floats, ErrorCurve]:
        trials = Trials.read(self.inferred(name, TRIALS_FILE))
        scores = trials.read_scores(self.inferred(name, SCORES_FILE))
        return trials, scores, ErrorCurve.of(scores, trials.targets)

    def score(self, name: str) -> Result | None:
        folder, prior = self.experiment.folder / name, self.config.score.target_prior
        if (folder / EMBEDDINGS_FILE).exists() and not (folder / TRIALS_FILE).exists():
            return None
        trials, scores, curve = self._curve(name)
        threshold = (curve if name == DEV else self._curve(DEV)[2]).threshold
        rejected, accepted = curve.rates_at(threshold)
        metrics = {
            "eer": curve.eer,
            "min_dcf": curve.min_dcf(prior),
            "trials": len(trials.targets),
            "targets": int(trials.targets.sum()),
            "threshold": threshold,
            "false_rejections": rejected,
            "false_acceptances": accepted,
        }
        lines = [
            summary(curve, trials.targets, prior),
            f"At dev's threshold, {threshold:.4g}: {rejected:.2f}% false rejections, "
            f"{accepted:.2f}% false acceptances",
        ]
        utt2spk = read_table(self.experiment.data / name / "utt2spk")
        if (folder / IDENTIFIED_FILE).exists() and (found := read_table(folder / IDENTIFIED_FILE)):
            right = len(found.items() & utt2spk.items())
            metrics["accuracy"] = 100 * right / len(found)
            lines.append(f"Identified {metrics['accuracy']:.2f}% [ {right} / {len(found)} ]")
        tallies = error_analysis.tallies(trials, scores, curve.threshold, utt2spk)
        return Result(
            metrics, "\n".join(lines), tallies, error_analysis.report_items(trials, scores, curve)
        )


def _labels(speakers: Path) -> list[str]:
    return labelled("speaker", sorted(read_table(speakers)))


def _recover_labels(source: "Source", data: Path) -> list[str] | None:
    path = find_beside(source, SPEAKERS_FILE, data)
    return _labels(path) if path else None
