"""Logging a run to the log, the report and TensorBoard. Nothing here affects training."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from pyspeech.engine.distributed.ranks import Ranks
from pyspeech.engine.learner import Gradient, Learner
from pyspeech.engine.loader import Loader, cores_per_rank
from pyspeech.engine.plots import write_plots
from pyspeech.engine.prefetch import to_device
from pyspeech.engine.training_pass import RunningTotals
from pyspeech.engine.validation import plan_validation
from pyspeech.schedule.history import Record, listed
from pyspeech.schedule.timings import Timing

if TYPE_CHECKING:
    from torch.utils.tensorboard import SummaryWriter

log = logging.getLogger(__name__)

HIGH_WAIT_SHARE = 0.2
_NOTICEABLE_WAIT_SECONDS = 10


class Monitor:
    """Logs only values that a step has already copied to the host, so it adds no GPU sync."""

    def __init__(self, learner: Learner[Any], folder: Path, ranks: Ranks, loader: Loader) -> None:
        self.learner, self.settings, self.ranks = learner, learner.settings, ranks
        self._folder, self._since_line = folder, RunningTotals()
        self._loader = loader
        self._previous_step: int | None = None
        self._board: SummaryWriter | None = None
        if self.settings.tensorboard and ranks.is_rank_zero:
            from torch.utils import tensorboard

            self._board = tensorboard.SummaryWriter(str(folder / "tensorboard"))

    def close(self) -> None:
        if self._board:
            self._board.close()

    def describe_model(self) -> None:
        sizes = {
            name: sum(parameter.numel() for parameter in module.parameters())
            for name, module in self.learner.model.named_children()
        }
        log.info(
            "Training %s parameters (%s) on %d %s process%s",
            f"{sum(parameter.numel() for parameter in self.learner.parameters):,}",
            ", ".join(f"{name} {size:,}" for name, size in sizes.items() if size),
            self.ranks.size,
            "GPU" if self.ranks.device.type == "cuda" else "CPU",
            "es" if self.ranks.size > 1 else "",
        )
        if self._loader.workers:
            log.info("Loading workers for each process: %d", self._loader.workers)

    def note_step(
        self, step: int, rate: float, gradient: Gradient, counts: Mapping[str, int]
    ) -> None:
        if not (every := self.settings.log_steps):
            return
        if gradient.is_usable:
            self._since_line.add(gradient.losses, counts)
        # An asynchronous worker sees only some steps, so it may skip a multiple of `log_steps`.
        previous, self._previous_step = self._previous_step or step - 1, step
        if step // every > previous // every:
            losses, self._since_line = self._since_line.means(), RunningTotals()
            norm = gradient.norm
            log.info("step %d | rate %.3g | train %s | norm %.3g", step, rate, listed(losses), norm)
            self._add_scalars(
                "step", {**losses, "learning_rate": rate, "gradient_norm": norm}, step
            )

    def note_iteration(self, record: Record, step: int, timing: Timing) -> None:
        log.info("%s", record.line(timing.seconds))
        if record.iteration and self.ranks.is_rank_zero:
            self._warn_of_waiting(timing)
        if record.iteration and record.iteration % self.settings.plots_every == 0:
            self.ranks.on_rank_zero(lambda: self._draw_plots(record.iteration, step))
        if not self._board:
            return
        self._add_scalars("cv", record.cv_figures, step)
        if record.iteration:
            self._add_scalars("train", record.train_losses, step)
            chosen = {"learning_rate": record.learning_rate, "batch_size": record.batch_size}
            self._add_scalars("schedule", chosen, step)
            if self.settings.histograms:
                self._add_histograms(self._board, step)
        self._board.flush()

    def _warn_of_waiting(self, timing: Timing) -> None:
        share = timing.data_wait_share or 0
        if share >= HIGH_WAIT_SHARE and share * timing.seconds >= _NOTICEABLE_WAIT_SECONDS:
            log.warning(
                "iteration %d spent %.0f%% of its time waiting for data. %s",
                *(timing.iteration, 100 * share, self._remedy_for_waiting()),
            )

    def _remedy_for_waiting(self) -> str:
        workers, cores = self._loader.workers, cores_per_rank()
        disk = "If the cores are idle, the disk is slow: keep data/ on a faster one"
        if self.settings.parallel == "async":
            return "Asynchronous SGD cannot load ahead; set train.parallel to sync"
        if self.settings.loading_workers is None and not self.learner.task.loads_in_workers:
            return "If the task's load() is safe in a forked process, set train.loading_workers"
        if workers < cores - 1 and self.ranks.device.type == "cuda":
            return f"Raise train.loading_workers from {workers} to {cores - 1}. {disk}"
        if workers < cores - 1:
            return f"Set train.loading_workers to {workers + 1}, and lower OMP_NUM_THREADS. {disk}"
        return (
            f"Give the job more cores (--num-threads in --cmd) for more train.loading_workers: "
            f"each process has {cores}, and {workers} workers. {disk}"
        )

    def _add_scalars(self, group: str, metrics: Mapping[str, float], step: int) -> None:
        if self._board:
            for name, value in metrics.items():
                self._board.add_scalar(f"{group}/{name}", value, step)

    def _add_histograms(self, board: "SummaryWriter", step: int) -> None:
        for name, parameter in self.learner.model.named_parameters():
            for group, values in (("weights", parameter), ("gradients", parameter.grad)):
                if values is not None and values.isfinite().all():
                    board.add_histogram(f"{group}/{name}", values, step)

    @torch.no_grad()
    def _draw_plots(self, iteration: int, step: int) -> None:
        task, model = self.learner.task, self.learner.model.eval()
        batch = task.cv_set.load(plan_validation(task.cv_set, self.settings)[0])
        with self.learner.autocast():
            plots = task.plots(model, to_device(batch, self.ranks.device))
        images = {}
        for name, plot in plots.items():
            above = (plot.float() - plot.min()).nan_to_num()
            images[name] = (255 * above / above.max().clamp(min=1e-12)).byte().cpu().numpy()
            if self._board:
                self._board.add_image(name, images[name], step, dataformats="HW")
        if images:
            write_plots(self._folder, iteration, images)
