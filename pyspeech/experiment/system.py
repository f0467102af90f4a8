"""What the stages ask of a task. A system loads torch only in the jobs that need it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from pyspeech.aliases import former_fields
from pyspeech.errors import UserError, some
from pyspeech.experiment.layout import C, Experiment
from pyspeech.experiment.report_items import ReportItem
from pyspeech.kaldi.tables import read_rows, read_table
from pyspeech.progress import Progress
from pyspeech.scoring.significance import Tallies
from pyspeech.storage import stamps

if TYPE_CHECKING:
    from torch import nn

    from pyspeech.engine.task import Task

T = TypeVar("T")


@dataclass(frozen=True)
class Job:
    """One of an array of jobs, counted from 1."""

    number: int
    count: int
    device: str = "cpu"
    """Where its network is to run: a GPU only if the queue gave the job one."""

    def share(self, items: Sequence[T]) -> Sequence[T]:
        return items[self.number - 1 :: self.count]

    def work_through(self, items: Sequence[T], label: str) -> Iterator[T]:
        """This job's share, with a progress bar."""
        share = self.share(items)
        progress = Progress(label, len(share))
        for done, item in enumerate(share):
            progress.reach(done)
            yield item


def take_parts(folder: Path, pattern: str) -> Iterator[tuple[str, str]]:
    """The rows of the tables that an array's jobs left. Each file is deleted once it is read."""
    for part in sorted(folder.glob(pattern)):
        yield from read_table(part).items()
        part.unlink()


class Queue(Protocol):
    @property
    def jobs(self) -> int:
        """The number of jobs that the user wants in an array."""
        ...

    def submit(self, work: Callable[[Job], None], jobs: int = 1, *, gpu: bool = False) -> None:
        """Call a method of the system in each of so many jobs, and wait for them.

        With `gpu`, each job gets a GPU as its `device`, if the run has any.
        """
        ...


@former_fields(figures="metrics", exhibits="report_items")
@dataclass(frozen=True)
class Result:
    """A set's metrics, and the same for people."""

    metrics: Mapping[str, Any]
    """The first stands for the set, in the report and beside other experiments."""
    text: str
    tallies: Tallies | None = None
    """For a metric's interval, and for tests against other systems."""
    report_items: Sequence[ReportItem] = ()


class System(ABC, Generic[C]):
    """A task's part in stages 2 to 5."""

    config_class: type[C]

    def __init__(self, experiment: Experiment[C]) -> None:
        self.experiment, self.config = experiment, experiment.config

    @property
    def targets(self) -> Path:
        """The folder of stage 2, which experiments share if their settings for it agree."""
        key = stamps.digest([self.experiment.features.name, self.target_settings()])
        task = self.config.task.rpartition(":")[2].lower()
        return self.experiment.data / "targets" / f"{task}-{key[:8]}"

    @property
    def inferred_sets(self) -> tuple[str, ...]:
        """The sets that get a folder of output in stage 4."""
        return self.experiment.evaluated

    def check(self) -> None:
        """Refuse, before any stage runs, what would only fail hours later."""

    def target_settings(self) -> Mapping[str, Any]:
        """The settings that shape the targets, in JSON's types."""
        return {}

    def target_inputs(self) -> Mapping[str, str]:
        """Fingerprints of what stage 2 reads, apart from features and transcripts."""
        return {}

    def make_targets(self, queue: Queue) -> list[Path]:
        """Fill the empty folder `targets`, and list the files that stand for its content."""
        return []

    def prepare_inference(self, queue: Queue) -> None:
        """Build whatever inference needs besides a model, unless it is there."""

    @abstractmethod
    def build_task(self) -> "Task[Any]": ...

    @abstractmethod
    def export(self, model: "nn.Module", folder: Path) -> None:
        """Put the trained model, and all else that inference needs, into a folder."""

    def inference_inputs(self) -> Mapping[str, Any]:
        """The settings and fingerprints that stage 4 depends on, apart from model and features."""
        return {}

    def choose_on_dev(self, queue: Queue) -> list[Path]:
        """Choose weights or a threshold on dev, save them in `final/`, and list the results."""
        return []

    @abstractmethod
    def infer(self, queue: Queue) -> list[Path]:
        """Fill the folder of each evaluated set that is still empty, and list the results."""

    def scoring_inputs(self) -> Mapping[str, Any]:
        """The settings and fingerprints that stage 5 depends on, apart from the sets' files."""
        return {}

    @abstractmethod
    def score(self, name: str) -> Result | None:
        """Score one set, if it has references."""

    def count_jobs(self, queue: Queue, sets: Sequence[str]) -> int:
        """The size of an array over these sets: no more jobs than the largest has utterances."""
        tables = (read_rows(self.experiment.features / name / "utt2spk") for name in sets)
        return max(1, *(sum(1 for _ in islice(rows, queue.jobs)) for rows in tables))

    def require_transcripts(self, *names: str) -> None:
        for name in names:
            if not ((data := self.experiment.data / name) / "text").exists():
                raise UserError(
                    f"{data} has no `text`; the task {self.config.task} needs transcripts"
                )

    def refuse_long_utterances(self, limit: int, work: str) -> None:
        """For a task whose stage 4 holds an utterance whole, to do `work` such as decoding."""
        for name in self.experiment.evaluated:
            frames = read_table(self.experiment.features / name / "utt2num_frames")
            if long := [utterance for utterance, count in frames.items() if int(count) > limit]:
                raise UserError(
                    f"{self.experiment.data / name}: over the limit of {limit} frames for {work}: "
                    f"{some(long)}; cut them with a `segments` file"
                )

    def inferred(self, name: str, file: str) -> Path:
        """A file that stage 4 must have left for a set."""
        if not (path := self.experiment.folder / name / file).exists():
            raise UserError(f"{path} is missing. Stage 4 (infer) makes it")
        return path
