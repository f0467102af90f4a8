"""Stage 3: whether to train, launching the workers, and writing the final model."""

import logging
import os
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from pyspeech.engine import plots
from pyspeech.engine.checkpoint_files import saved_checkpoints
from pyspeech.engine.checkpoint_triggers import StopRequest
from pyspeech.engine.distributed import watchdog
from pyspeech.engine.distributed.launch import launch
from pyspeech.errors import UserError, some
from pyspeech.experiment.final import MODEL_FILE
from pyspeech.experiment.layout import DEV, TRAIN
from pyspeech.experiment.registry import own_code
from pyspeech.experiment.system import Job
from pyspeech.jobs import REQUEUE_STATUS, gpus
from pyspeech.jobs.node import refresh
from pyspeech.jobs.submit import ask_for_cores
from pyspeech.kaldi.tables import read_rows, read_table
from pyspeech.report.refresher import Refresher
from pyspeech.schedule.history import FILE_NAME, History
from pyspeech.stages import final_model
from pyspeech.stages.damage import damaged_files
from pyspeech.stages.features import FeatureStage
from pyspeech.stages.scripts import plain_script
from pyspeech.stages.stage import Stage, Work
from pyspeech.stages.targets import TargetStage, prepare_inference
from pyspeech.stages.trained import (
    RETRAIN,
    TRAINING_LOCK,
    has_trained,
    keep_later_models,
    read_history,
)
from pyspeech.storage import atomic, locks, stamps
from pyspeech.storage.stamps import Stamp

if TYPE_CHECKING:
    from pyspeech.engine.distributed.ranks import Ranks
    from pyspeech.engine.task import Task
    from pyspeech.engine.trainer import Trainer

log = logging.getLogger(__name__)

_STAMP = "3_train.json"
_CORES_PER_GPU = 4
"""One for the training process, and the rest for its loading workers."""


class TrainStage(Stage):
    number = 3
    single_threaded = False

    def adopt_own_work(self) -> None:
        self.earlier(FeatureStage).adopt()
        self.earlier(TargetStage).adopt()

    # In the process that `run.sh` starts

    @contextmanager
    def unfinished_model(self) -> Iterator[bool]:
        """Give True if there is training to do. The features and targets stay as they are."""
        folder, final = self.experiment.folder, self.experiment.final
        self._check_data()
        self._warn_of_other_code()
        history, damaged = read_history(folder), damaged_files(final)
        if not damaged and final_model.is_written(self.experiment, history):
            self.say(f"finished earlier. {final_model.summary(self.experiment, history)}")
            yield False
            return
        if damaged:
            self.say(f"making {final} again: it has damaged {some(damaged)}")
        elif has_trained(folder):
            self.say(f"resuming {folder} after iteration {len(history.records) - 1}")
        else:
            self._start_afresh()
        self._warn_of_overlap()
        prepare_inference(self)
        features = self.earlier(FeatureStage)
        features.model()  # The final model will need it, and the features' settings.
        features.fetch_encoder()
        with self.reading_shared_work():
            yield True
        if (history := History.read(folder)).records:
            log.info("%s", final_model.summary(self.experiment, history))
            if history.best.iteration == 0:
                log.warning("no iteration beat the initial model; try another train.learning_rate")

    def launch(self, worker: Work) -> None:
        """Submit a job on each node, whose training processes each call `worker`, and wait."""
        resources, refresher = self.resources, Refresher(self.experiment)
        options = ["--gpu", str(resources.ngpu)] if resources.ngpu else []
        wanted = _CORES_PER_GPU * min(self._gpu_count, self._processes)
        options += ask_for_cores(resources.cmd, self._processes, wanted)
        if resources.nodes > 1:
            watchdog.patience()  # A bad value is refused before the wait in the queue.
        widths = f"--nproc={self._processes}", f"--ngpu={resources.ngpu}"
        self._submit(
            self.train,
            meanwhile=refresher.poll,
            arguments=[*widths, f"--cmd={resources.cmd}", f"--worker={self.name_work(worker)}"],
            options=options,
            requeue=True,
            nodes=resources.nodes,
        )
        refresh(self.experiment.folder)  # The next stage must see what another host wrote there.
        refresher.refresh()

    def finished(self) -> dict[str, object]:
        """What identifies the final model, for later stages."""
        folder, final = self.experiment.folder, self.experiment.final
        if plain_script(self.number):
            # A script that is not built on this stage leaves only the model's folder.
            if not (final / MODEL_FILE).exists():
                self.out_of_date(final)
            return {"files": stamps.digest_files(final.glob("model.*"))}
        data, history = self._check_data(), read_history(folder)
        if damaged := damaged_files(final):
            self.out_of_date(final, f"has damaged files: {some(damaged)}")
        if not final_model.is_written(self.experiment, history):
            self.out_of_date(final)
        return {"data": data, **final_model.origin(self.config, history), "cv": history.best.cv}

    def _check_data(self) -> dict[str, str]:
        """Refuse to go on with a model that learned from other data, and identify today's."""
        targets = self.earlier(TargetStage).finished()
        data = {name: targets.inputs[name] for name in (TRAIN, DEV)}
        data["targets"] = targets.facts["content"]
        before = Stamp.read(self.experiment.folder / _STAMP)
        if before and before.inputs != data and has_trained(self.experiment.folder):
            changed = " and ".join(
                "the targets" if name == "targets" else f"the {name} set"
                for name in data
                if data[name] != before.inputs[name]
            )
            folder = self.experiment.folder
            raise UserError(f"{changed} changed since {folder} was trained. {RETRAIN}")
        return data

    def _start_afresh(self) -> None:
        folder = self.experiment.folder
        if (source := self.config.train.init_from) and not source.exists():
            raise UserError(f"train.init_from: {source} does not exist")
        self.say(f"training {folder}")
        # An untrained model may be there, made with settings or data that have since changed.
        for name in (FILE_NAME, plots.FILE_NAME):
            (folder / name).unlink(missing_ok=True)
        for path in (*saved_checkpoints(folder), *folder.glob("tensorboard/events.out.*")):
            path.unlink()

    def _warn_of_other_code(self) -> None:
        """Perhaps only a comment or the inference changed, so the model is not refused."""
        folder = self.experiment.folder
        if not ((before := Stamp.read(folder / _STAMP)) and has_trained(folder)):
            return
        now = own_code(self.config)
        edited = [module for module in now if now[module] != before.facts.get(module)]
        if self.has_new_script(before):
            edited.append("the script of stage 3")
        if edited:
            log.warning(
                "%s changed since %s was trained; --retrain true trains with the new code",
                *(some(edited), folder),
            )

    def _warn_of_overlap(self) -> None:
        train, dev = (self.experiment.data / name / "utt2spk" for name in (TRAIN, DEV))
        in_dev = read_table(dev)
        if shared := sorted(key for _, key, _ in read_rows(train) if key in in_dev):
            log.warning("CV will look too good, as these are in train and dev: %s", some(shared))

    @property
    def _processes(self) -> int:
        return self.resources.ngpu or self.resources.nproc

    @property
    def _gpu_count(self) -> int:
        """The GPUs asked for on each node: by --ngpu or, as in Kaldi, in the queue command."""
        return self.resources.ngpu or gpus.requested(shlex.split(self.resources.cmd))

    # In the job on each node

    def train(self, job: Job) -> int:
        worker = self.command_line().parse_args().worker
        command = [*self.command(worker), f"--ngpu={self.resources.ngpu}"]
        if not (self._gpu_count or gpus.granted()) and gpus.installed():
            log.warning("training on the CPU, though this machine has a GPU; --ngpu 1 asks for it")
        # Our wrappers have chosen the GPUs already, but a site's own has not.
        with gpus.taking(self._gpu_count) as chosen:
            os.environ.update(chosen)
            return 0 if launch(command, self._processes) else REQUEUE_STATUS

    # In each training process

    @contextmanager
    def join_ranks(self) -> Iterator["Ranks"]:
        """Join the other training processes. Rank 0 locks the experiment, and checks its data."""
        self._stop = StopRequest.listen()  # First, since torch takes seconds to load.
        from pyspeech.engine.distributed.ranks import joining

        folder = self.experiment.folder
        with joining(need_gpu=self.resources.ngpu > 0) as ranks, ExitStack() as held:
            if ranks.is_rank_zero:
                held.enter_context(locks.claiming(folder / TRAINING_LOCK))
                atomic.remove_unfinished(folder)
                # Here, for a launch by hand, and for data that changed while the job was queued.
                (folder / "log").mkdir(exist_ok=True)
                data = self._check_data()
                keep_later_models(folder, len(read_history(folder).records))
                self.write_stamp(folder / _STAMP, data, [], **own_code(self.config))
            ranks.all_gather(None)
            yield ranks

    def open_archives(self) -> "Task[Any]":
        """Open the features and targets of the training and CV sets, as the system's task."""
        return self.system.build_task()

    def trainer(self, task: "Task[Any]", ranks: "Ranks") -> "Trainer":
        """Build the model and its optimiser. Use the result in a `with` block."""
        from pyspeech.engine.trainer import Trainer

        config, folder = self.config, self.experiment.folder
        return Trainer(task, config.train, config.schedule, config.seed, folder, ranks, self._stop)

    def write_final_model(self, trainer: "Trainer") -> None:
        """Write the best model, or the mean of the best, to `final/`."""
        model, stage = trainer.load_final_model(), self.earlier(FeatureStage)
        features, feature_model = stage.resolved(), stage.model()
        trainer.ranks.on_rank_zero(
            lambda: final_model.write(self.system, model, features, trainer.history, feature_model)
        )
