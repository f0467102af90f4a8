"""Stage 4: the trained model's output on the dev and test sets."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from pyspeech import backups, manifest
from pyspeech.errors import some
from pyspeech.stages.damage import damaged_files
from pyspeech.stages.features import FeatureStage
from pyspeech.stages.stage import Stage
from pyspeech.stages.targets import prepare_inference
from pyspeech.stages.train import INFERENCE_STAMP, TrainStage
from pyspeech.stamps import Stamp
from pyspeech.tasks.experiment import RESULTS_FILE, TALLIES_FILE, TEST

_USUAL_FILES = (
    *("hyp.txt", "hyp.ctm", "tuning.txt", "search-*.txt", "part.*.ctm", "loglikes.*", "lat.*.ark"),
    *("embeddings.*", "trials.txt", "scores.txt", "identified.txt"),
    *("feats.*.ark", "endings.*.txt", "example.json", "example.wav"),
    *("per_speaker.txt", "per_utterance.txt", "confusions.txt", "tallies.json"),
)


class InferStage(Stage):
    number, name = 4, "infer"

    @property
    def stamp_file(self) -> Path:
        return self.experiment.folder / INFERENCE_STAMP

    def finished(self) -> Stamp:
        model = TrainStage(self.experiment, self.resources).finished()
        stamp = Stamp.if_current(self.stamp_file, self._inputs(model))
        if stamp and (damaged := self._damaged()):
            self.out_of_date(some(damaged), "is damaged")
        return stamp or self.out_of_date(self.experiment.folder / TEST)

    def _damaged(self) -> list[str]:
        folders = (self.experiment.folder / name for name in self.experiment.evaluated)
        paths = (folder / name for folder in folders for name in damaged_files(folder))
        # Stage 5 makes its own tallies again.
        return [str(path) for path in paths if path.exists() and path.name != TALLIES_FILE]

    def _inputs(self, model: object) -> dict[str, Any]:
        features = FeatureStage(self.experiment, self.resources)
        sets = {
            name: features.finished(name).facts["content"] for name in self.experiment.evaluated
        }
        return {
            "model": model,
            "sets": sets,
            "code": self.own_code(),
            **self.system.inference_inputs(),
        }

    def run(self) -> None:
        folder = self.experiment.folder
        model = TrainStage(self.experiment, self.resources).finished()
        self.limit_jobs(self.experiment.evaluated)
        prepare_inference(self)
        inputs = self._inputs(model)
        if Stamp.if_current(self.stamp_file, inputs) and not self._damaged():
            self.say("finished earlier")
            return
        self.say(f"running {self.experiment.final} on {', '.join(self.experiment.evaluated)}")
        # A stamp that matches nothing marks what follows as unfinished.
        Stamp({}).write(self.stamp_file)
        (folder / RESULTS_FILE).unlink(missing_ok=True)
        with ExitStack() as held:
            for name in self.system.inferred_sets:
                held.enter_context(backups.remaking(folder / name, _USUAL_FILES))
            held.enter_context(manifest.recording(self.experiment.final))
            held.enter_context(backups.keeping(self.experiment.final / "ensemble", ["*/model.*"]))
            held.enter_context(self.reading_shared_work())
            outputs = [str(path.relative_to(folder)) for path in self.system.infer(self)]
        Stamp(inputs, outputs=outputs).write(self.stamp_file)
