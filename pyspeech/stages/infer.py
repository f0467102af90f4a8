"""Stage 4: whether the model must be run on the dev and test sets, and the stamp of its output."""

import logging
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from pyspeech.errors import some
from pyspeech.experiment.layout import INFERENCE_STAMP, RESULTS_FILE, TALLIES_FILE, TEST
from pyspeech.experiment.registry import own_code
from pyspeech.stages.damage import changed_files, damaged_files
from pyspeech.stages.features import FeatureStage
from pyspeech.stages.final_model import ENSEMBLE_FILES
from pyspeech.stages.stage import Stage
from pyspeech.stages.targets import prepare_inference
from pyspeech.stages.train import TrainStage
from pyspeech.storage import backups, manifest
from pyspeech.storage.stamps import Stamp

log = logging.getLogger(__name__)

_USUAL_FILES = (
    r"(hyp|tuning|trials|scores|identified|per_speaker|per_utterance|confusions)\.txt",
    r"(hyp|recordings|part\.\d+)\.ctm|(search-\d+|endings)\.\d+\.txt",
    r"(loglikes|embeddings)(\.\d+)?\.scp|(loglikes|embeddings|lat|feats)\.\d+\.ark",
    r"(first_pass|oracle|confidences|nbest|nbest_scores|tuning_(ngram|neural))\.txt|lat\.\d+\.gz",
    r"(hyp|first_pass|oracle|confidences|nbest|nbest_scores)\.\d+\.txt",
    r"lattices\.\d+\.npy|points\.json",
    r"example\.(json|wav)|tallies\.json",
)
_CHOSEN_ON_DEV = ("search.json", "second_pass.json", "verifier.json", "decode.json")


class InferStage(Stage):
    number = 4

    def adopt_own_work(self) -> None:
        self.earlier(TrainStage).adopt_own_work()

    @property
    def stamp_file(self) -> Path:
        return self.experiment.folder / INFERENCE_STAMP

    @contextmanager
    def unfinished_output(self) -> Iterator[bool]:
        """If the output is missing or out of date, empty each set's folder and give True."""
        folder, final = self.experiment.folder, self.experiment.final
        model = self.earlier(TrainStage).finished()
        prepare_inference(self)
        inputs = self._inputs(model)
        self.limit_jobs(self.system.inferred_sets)
        if self.current_stamp(self.stamp_file, inputs) and not self._damaged():
            self.say("finished earlier")
            yield False
            return
        self.say(f"running {final} on {', '.join(self.experiment.evaluated)}")
        Stamp({}).write(self.stamp_file)  # It matches nothing, so the work counts as unfinished.
        (folder / RESULTS_FILE).unlink(missing_ok=True)
        self._back_up_edits()
        self._outputs: list[str] | None = None
        with ExitStack() as held:
            for name in self.system.inferred_sets:
                held.enter_context(backups.remaking(folder / name, _USUAL_FILES))
            held.enter_context(manifest.recording(final))
            held.enter_context(backups.keeping(final / "ensemble", [ENSEMBLE_FILES]))
            held.enter_context(self.reading_shared_work())
            yield True
        if self._outputs is not None:
            self.write_stamp(self.stamp_file, inputs, self._outputs)

    def finish(self, files: Iterable[Path]) -> None:
        """Say that the output is whole. If one of these files goes, the stage runs again."""
        self._outputs = [str(path.relative_to(self.experiment.folder)) for path in files]

    def finished(self) -> Stamp:
        model = self.earlier(TrainStage).finished()
        stamp = self.current_stamp(self.stamp_file, self._inputs(model))
        if stamp and (damaged := self._damaged()):
            self.out_of_date(some(damaged), "is damaged")
        return stamp or self.out_of_date(self.experiment.folder / TEST)

    def clear(self) -> None:
        """Remove this stage's output, so that none is scored beside that of the user's script."""
        if self.stamp_file.exists():
            for name in self.system.inferred_sets:
                with backups.remaking(self.experiment.folder / name, _USUAL_FILES):
                    pass
            self.stamp_file.unlink()

    def _back_up_edits(self) -> None:
        """This stage writes some files of `final/` again, and a person may have edited them."""
        final = self.experiment.final
        if edited := [name for name in changed_files(final) if name in _CHOSEN_ON_DEV]:
            backup = backups.new_backup(self.experiment.folder)
            for name in edited:
                shutil.copy2(final / name, backup)
            log.warning("your edit of %s in %s is now in %s", some(edited), final, backup)

    def _damaged(self) -> list[str]:
        folders = (self.experiment.folder / name for name in self.experiment.evaluated)
        paths = (folder / name for folder in folders for name in damaged_files(folder))
        # Stage 5 makes its own tallies again.
        return [str(path) for path in paths if path.exists() and path.name != TALLIES_FILE]

    def _inputs(self, model: object) -> dict[str, Any]:
        features, evaluated = self.earlier(FeatureStage), self.experiment.evaluated
        sets = {name: features.finished(name).facts["content"] for name in evaluated}
        code = own_code(self.config)
        return {"model": model, "sets": sets, "code": code, **self.system.inference_inputs()}
