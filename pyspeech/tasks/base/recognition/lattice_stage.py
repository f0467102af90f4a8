"""Stage 4 through lattices. Jobs decode and run the language models; the stage itself tunes."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyspeech.experiment.layout import DEV
from pyspeech.experiment.system import Job, Queue
from pyspeech.inference.recogniser import Recogniser
from pyspeech.search.lattice_search import Decoded, LatticeSearch
from pyspeech.tasks.base.recognition import lattice_files
from pyspeech.tasks.base.recognition.lattice_tuning import LatticeTuner
from pyspeech.tasks.base.recognition.settings import SearchSettings

if TYPE_CHECKING:
    from pyspeech.tasks.base.recognition.system import RecogniserSystem


class LatticeStage:
    def __init__(self, system: "RecogniserSystem[Any]") -> None:
        self._system, self._settings = system, system.config.decode
        self._folder, self._final = system.experiment.folder, system.experiment.final

    def choose_on_dev(self, queue: Queue, jobs: int) -> None:
        """Choose each pass's weights, calibrate, and write the parts of dev's output."""
        system, settings, final = self._system, self._settings, self._final
        parts = [self._part(number) for number in range(1, jobs + 1)]

        def load() -> dict[str, Decoded]:
            return dict(utterance for part in parts for utterance in lattice_files.load(part))

        @lru_cache(maxsize=1)
        def decode(search: SearchSettings) -> dict[str, Decoded]:
            system.submit_tuning(queue, jobs, [search])
            return load()

        references = system.references(system.experiment.features / DEV)
        search = system.open_lattice_search(final, settings.grid()[0])
        tuner = LatticeTuner(settings, self._folder / DEV, references, system.scorer(), search)
        system.write_search(chosen := tuner.first_pass(decode), final)
        # Lattices depend on the weights that steered the search, so dev's are made as others' are.
        found = decode(chosen)
        tuner.search = search = system.open_lattice_search(final, chosen)
        if settings.rescore_ngram:
            queue.submit(system.rescore_ngram, jobs)
            tuner.ngram_pass(found := load())
            search.second_pass.write(final)
        if settings.rescore_neural:
            queue.submit(system.rescore_neural, jobs, gpu=True)
            tuner.neural_pass(found := load())
        tuner.calibrate(found)
        search.second_pass.write(final)
        for number, part in enumerate(parts, 1):
            self._write(DEV, number, search, lattice_files.load(part))
            part.unlink()

    def decode_dev(self, job: Job, settings: SearchSettings) -> None:
        recogniser, search = self._open(job, settings)
        outputs = self._system.network_outputs(recogniser.runner, DEV, job)
        lattices = ((key, search.decode(recogniser.graph_scores(each))) for key, each in outputs)
        lattice_files.save(self._part(job.number), ((key, Decoded(x, x)) for key, x in lattices))

    def rescore_dev(self, job: Job, *, neural: bool) -> None:
        """Run one of the two language models on the job's lattices."""
        settings = self._system.chosen_search(self._system.config, self._final)
        search = self._system.open_lattice_search(self._final, settings, job.device)
        rescore = search.neural_pass if neural else search.ngram_pass
        utterances = list(lattice_files.load(part := self._part(job.number)))
        shown = Job(1, 1).work_through(utterances, f"rescoring {DEV}")
        rescored = ((key, Decoded(first, rescore(latest))) for key, (first, latest) in shown)
        lattice_files.save(part, rescored)

    def decode(self, job: Job, settings: SearchSettings) -> None:
        """Take the job's share of every set but dev through all passes."""
        recogniser, search = self._open(job, settings)
        for name in self._system.experiment.evaluated[1:]:
            outputs = self._system.network_outputs(recogniser.runner, name, job)
            found = ((key, search.all_passes(recogniser.graph_scores(x))) for key, x in outputs)
            self._write(name, job.number, search, found)

    def _open(self, job: Job, settings: SearchSettings) -> tuple[Recogniser, LatticeSearch]:
        system, final = self._system, self._final
        recogniser = system.open_recogniser(system.config, final, [settings], job.device)
        return recogniser, system.open_lattice_search(final, settings, job.device)

    def _part(self, job: int) -> Path:
        return self._folder / DEV / f"lattices.{job}.npy"

    def _write(
        self, name: str, job: int, search: LatticeSearch, found: Iterator[tuple[str, Decoded]]
    ) -> None:
        data = self._system.experiment.features / name
        references = self._system.references(data) if (data / "text").exists() else {}
        folder = self._folder / name
        lattice_files.write_outputs(folder, job, search, self._settings, found, references)
