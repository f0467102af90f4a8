"""From a speaker network's input to embeddings, whatever library runs the network."""

from collections.abc import Iterable, Iterator

from pyspeech.data.inputs import Matrix
from pyspeech.inference.runner import Key, Runner


def embed_each(
    runner: Runner, inputs: Iterable[tuple[Key, Matrix]]
) -> Iterator[tuple[Key, Matrix]]:
    """On a CPU each input makes a batch alone, so not even its rounding depends on the others."""
    if runner.session.on_cpu:
        runner.batch_frames = 0
    return ((key, outputs["embedding"][0]) for key, outputs in runner.run(inputs))
