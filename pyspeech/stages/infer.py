"""Stage 4: the trained model's output on the dev and test sets."""

import shutil
from pathlib import Path
from typing import Any

from pyspeech import locks
from pyspeech.stages.features import FeatureStage
from pyspeech.stages.stage import Stage
from pyspeech.stages.train import INFERENCE_STAMP, TrainStage
from pyspeech.stamps import Stamp
from pyspeech.tasks.experiment import RESULTS_FILE, TEST


class InferStage(Stage):
    number, name = 4, "infer"

    @property
    def stamp_file(self) -> Path:
        return self.experiment.folder / INFERENCE_STAMP

    def finished(self) -> Stamp:
        model = TrainStage(self.experiment, self.resources).finished()
        stamp = Stamp.if_current(self.stamp_file, self._inputs(model))
        return stamp or self.out_of_date(self.experiment.folder / TEST)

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
        with locks.waiting_for(self.system.targets):
            self.system.prepare_inference(self)
        inputs = self._inputs(model)
        if Stamp.if_current(self.stamp_file, inputs):
            self.say("finished earlier")
            return
        self.say(f"running {self.experiment.final} on {', '.join(self.experiment.evaluated)}")
        # A stamp that matches nothing marks what follows as unfinished.
        Stamp({}).write(self.stamp_file)
        (folder / RESULTS_FILE).unlink(missing_ok=True)
        for name in self.experiment.evaluated:
            shutil.rmtree(folder / name, ignore_errors=True)
            (folder / name).mkdir()
        with self.reading_shared_work():
            outputs = [str(path.relative_to(folder)) for path in self.system.infer(self)]
        Stamp(inputs, outputs=outputs).write(self.stamp_file)
