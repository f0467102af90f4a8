"""Stage 3: training, as one resident job."""

import logging
import shlex
from contextlib import ExitStack
from typing import TYPE_CHECKING

from pyspeech import atomic, backups, locks, manifest
from pyspeech.engine import pictures
from pyspeech.engine.checkpoint_files import saved_checkpoints
from pyspeech.engine.launch import launch
from pyspeech.engine.pauses import StopRequest
from pyspeech.errors import UserError, some
from pyspeech.jobs import REQUEUE_STATUS
from pyspeech.kaldi.tables import read_rows, read_table
from pyspeech.report.refresher import Refresher
from pyspeech.schedule.history import FILE_NAME, History
from pyspeech.stages.damage import damaged_files
from pyspeech.stages.features import FeatureStage
from pyspeech.stages.stage import Stage
from pyspeech.stages.targets import TargetStage, prepare_inference
from pyspeech.stages.trained import (
    RETRAIN,
    TRAINING_LOCK,
    has_trained,
    keep_later_models,
    read_history,
)
from pyspeech.stamps import Stamp
from pyspeech.tasks.experiment import DATA, DEV, RESULTS_FILE, TRAIN
from pyspeech.tasks.final import MODEL, MODEL_FILE
from pyspeech.tasks.system import Job

if TYPE_CHECKING:
    from torch import nn

log = logging.getLogger(__name__)

INFERENCE_STAMP = "4_infer.json"
_STAMP = "3_train.json"
_USUAL_FILES = (
    *("model.json", "model.pt", "search.json", "states.json", "lexicon.txt", "vocabulary.json"),
    *("tokens.txt", "typical_speaker.json", "verifier.json", "decode.json", "ensemble/*/model.*"),
    *("graph/HCLG.fst", "graph/words.txt", "graph/final.mdl"),
)


class TrainStage(Stage):
    number, name = 3, "train"
    single_threaded = False

    def finished(self) -> dict[str, object]:
        """What identifies the final model, for later stages."""
        data = self._check_data(self._targets.finished())
        history = read_history(self.experiment.folder)
        if damaged := self._damaged():
            self.out_of_date(self.experiment.final, f"has damaged files: {some(damaged)}")
        if not self._is_exported(history):
            self.out_of_date(self.experiment.final)
        return {"data": data, **self._origin(history), "cv": history.best.cv}

    def _origin(self, history: History) -> dict[str, object]:
        """The best iteration, and all that are averaged if there are several."""
        best = history.best_iterations(self.config.train.average_best, self.config.schedule)
        return {"iteration": best[0], "averaged": sorted(best) if len(best) > 1 else None}

    def _damaged(self) -> list[str]:
        return damaged_files(self.experiment.final)

    def _is_exported(self, history: History) -> bool:
        path = self.experiment.final / MODEL_FILE
        if not (history.is_finished(self.config.schedule.max_iterations) and path.exists()):
            return False
        exported = MODEL.read(path)
        return all(exported.get(key) == value for key, value in self._origin(history).items())

    @property
    def _targets(self) -> TargetStage:
        return TargetStage(self.experiment, self.resources)

    def _check_data(self, targets: Stamp) -> dict[str, str]:
        """Refuse to go on with a model that learned from other data, and identify today's."""
        data = {name: targets.inputs[name] for name in (TRAIN, DEV)}
        data["targets"] = targets.facts["content"]
        before = Stamp.read(self.experiment.folder / _STAMP)
        if before and before.inputs != data and has_trained(self.experiment.folder):
            changed = " and ".join(
                "the targets" if name == "targets" else f"the {name} set"
                for name in data
                if data[name] != before.inputs[name]
            )
            raise UserError(
                f"{changed} changed since {self.experiment.folder} was trained. {RETRAIN}"
            )
        return data

    def run(self) -> None:
        folder = self.experiment.folder
        self._check_data(self._targets.finished())
        self._warn_of_other_code()
        history, damaged = read_history(folder), self._damaged()
        if not damaged and self._is_exported(history):
            self.say(f"finished earlier. {self._summary(history)}")
            return
        if damaged:
            self.say(f"making {self.experiment.final} again: it has damaged {some(damaged)}")
        elif has_trained(folder):
            self.say(f"resuming {folder} after iteration {len(history.records) - 1}")
        else:
            if (source := self.config.train.init_from) and not source.exists():
                raise UserError(f"train.init_from: {source} does not exist")
            self.say(f"training {folder}")
            # The untrained model may be one of settings or data that have since been changed.
            (folder / FILE_NAME).unlink(missing_ok=True)
            (folder / pictures.FILE_NAME).unlink(missing_ok=True)
            for path in (*saved_checkpoints(folder), *folder.glob("tensorboard/events.out.*")):
                path.unlink()
        self._warn_of_overlap()
        prepare_inference(self)
        FeatureStage(self.experiment, self.resources).resolved()  # The export will need them.
        with self.reading_shared_work():
            self._submit_training()
        history = History.read(folder)
        log.info("%s", self._summary(history))
        if history.best.iteration == 0:
            log.warning("no iteration beat the untrained model; try another train.learning_rate")

    def _summary(self, history: History) -> str:
        if history.steps == self.config.train.max_steps:
            end = "Reached train.max_steps"
        elif history.state.converged:
            end = "Newbob stopped" if self.config.schedule.name == "newbob" else "Stopped early"
        else:
            end = "Reached schedule.max_iterations, which may be raised,"
        best, averaged = history.best, self._origin(history)["averaged"]
        mean = f"the mean of iterations {averaged}; the best is " if averaged else ""
        return (
            f"{end} after iteration {len(history.records) - 1}. {self.experiment.final} holds "
            f"{mean}iteration {best.iteration}, "
            f"with CV {self.config.schedule.metric} {best.cv:#.4g}"
        )

    def _warn_of_other_code(self) -> None:
        """It may be only a comment or the inference that changed, so the model is not refused."""
        folder = self.experiment.folder
        before = Stamp.read(folder / _STAMP)
        if before and has_trained(folder):
            now = self.own_code()
            if edited := [module for module in now if now[module] != before.facts.get(module)]:
                log.warning(
                    "%s changed since %s was trained; --retrain true trains with the new code",
                    some(edited),
                    folder,
                )

    def _warn_of_overlap(self) -> None:
        dev = read_table(DATA / DEV / "utt2spk")
        if shared := sorted(key for _, key, _ in read_rows(DATA / TRAIN / "utt2spk") if key in dev):
            log.warning("CV will flatter the model: these are in train and dev: %s", some(shared))

    def _submit_training(self) -> None:
        resources = self.resources
        options = ["--gpu", str(resources.ngpu)] if resources.ngpu else []
        if self._processes > 1 and "--num-threads" not in shlex.split(resources.cmd):
            options += ["--num-threads", str(self._processes)]
        refresher = Refresher(self.experiment)
        self.submit(
            self.train,
            meanwhile=refresher.poll,
            arguments=[f"--nproc={self._processes}", f"--ngpu={resources.ngpu}"],
            options=options,
            requeue=True,
            nodes=resources.nodes,
        )
        refresher.refresh()

    @property
    def _processes(self) -> int:
        return self.resources.ngpu or self.resources.nproc

    def train(self, job: Job) -> int:
        """One node's job."""
        if launch([*self.command(self.worker), f"--ngpu={self.resources.ngpu}"], self._processes):
            return 0
        return REQUEUE_STATUS

    def worker(self, job: Job) -> None:
        """One training process."""
        stop = StopRequest.listen()
        from pyspeech.engine.ranks import joining
        from pyspeech.engine.trainer import Trainer

        config, folder = self.config, self.experiment.folder
        with joining(need_gpu=self.resources.ngpu > 0) as ranks, ExitStack() as held:
            if ranks.leads:
                held.enter_context(locks.claiming(folder / TRAINING_LOCK))
                atomic.remove_unfinished(folder)
                # Here, for a launch by hand, and for data that changed while the job was queued.
                (folder / "log").mkdir(exist_ok=True)
                data = self._check_data(self._targets.finished())
                keep_later_models(folder, len(read_history(folder).records))
                Stamp(data, self.own_code()).write(folder / _STAMP)
            ranks.gather(None)
            task = self.system.build_task()
            trainer = Trainer(task, config.train, config.schedule, config.seed, folder, ranks)
            if trainer.run(stop):
                ranks.on_leader(lambda: self._export(trainer.learner.model, trainer.history))

    def _export(self, model: "nn.Module", history: History) -> None:
        features = FeatureStage(self.experiment, self.resources).resolved()
        config = self.config.model_copy(update={"features": features}).model_dump(mode="json")
        # What stage 4 chose on dev goes with the old folder, even if the weights are the same.
        if (inference := self.experiment.folder / INFERENCE_STAMP).exists():
            Stamp({}).write(inference)
        (self.experiment.folder / RESULTS_FILE).unlink(missing_ok=True)
        final = self.experiment.final
        with backups.keeping(final, _USUAL_FILES), atomic.building(final) as folder:
            self.system.export(model, folder)
            MODEL.write(folder / MODEL_FILE, {**self._origin(history), "config": config})
            manifest.record(folder)
