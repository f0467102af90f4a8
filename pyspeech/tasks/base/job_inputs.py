"""A job's share of a set, from its archives, as the runner takes it."""

from collections.abc import Iterator, Sequence

from pyspeech.data.inputs import FeatureSet, Matrix
from pyspeech.experiment.system import Job


def read_share(
    features: FeatureSet, job: Job, label: str, utterances: Sequence[str] | None = None
) -> Iterator[tuple[str, Matrix]]:
    """The network input of the job's share of `utterances`, or of all, with a progress bar."""
    names = list(features.frames) if utterances is None else utterances
    return ((name, features.read(name)) for name in job.work_through(names, label))
