"""Stage 4 for `--decode`: run the model on one set, with the weights that were chosen on dev."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pyspeech.errors import UserError
from pyspeech.experiment.decoding import Decoding
from pyspeech.experiment.final import MODEL_FILE
from pyspeech.experiment.layout import RESULTS_FILE, TEST, Experiment
from pyspeech.experiment.registry import find_system, own_code
from pyspeech.experiment.state import State
from pyspeech.experiment.system import System
from pyspeech.stages.damage import damaged_files
from pyspeech.stages.features import FeatureStage
from pyspeech.stages.options import Resources
from pyspeech.stages.stage import Stage
from pyspeech.storage import backups, manifest, stamps

_STAMP = "4_decode.json"


class DecodeStage(Stage):
    number = 4

    def __init__(
        self, experiment: Experiment[Any], resources: Resources, overrides: Sequence[str] = ()
    ) -> None:
        assert isinstance(experiment, Decoding)
        self._decoding = experiment
        chooses = find_system(experiment.config.task).choose_on_dev is not System.choose_on_dev
        super().__init__(replace(experiment, dev_is_done=chooses), resources, overrides)

    def run(self) -> None:
        folder = self.experiment.folder
        os.environ["OMP_NUM_THREADS"] = "1"
        with State(self.stage_title()).recorded(folder):
            inputs = self._inputs()
            if self.current_stamp(folder / _STAMP, inputs) and not damaged_files(folder / TEST):
                self.say("finished earlier")
                return
            self._refuse_long_utterances()
            self.say(f"running the model on {self._decoding.origin.source}")
            for name in (_STAMP, RESULTS_FILE):
                (folder / name).unlink(missing_ok=True)
            self.limit_jobs([TEST])
            with backups.remaking(folder / TEST, usual=[".*"]):
                files = self.system.infer(self)
            outputs = [str(path.relative_to(folder)) for path in files]
            self.write_stamp(folder / _STAMP, inputs, outputs)

    def _inputs(self) -> dict[str, Any]:
        features, origin = self.earlier(FeatureStage).finished(TEST).facts, self._decoding.origin
        if origin.dimension not in (None, features["dimension"]):
            raise UserError(
                f"the features of {origin.source} have {features['dimension']} columns, "
                f"but the model takes {origin.dimension}"
            )
        model = (self.experiment.final / MODEL_FILE).resolve().parent
        return {
            "model": manifest.Manifest.of(model, manifest.list_content(model)).files,
            "features": features["content"],
            "tables": stamps.digest_files((self.experiment.data / TEST).glob("*")),
            "code": own_code(self.config),
            **self.system.inference_inputs(),
        }

    def _refuse_long_utterances(self) -> None:
        system = type(self.system)(self._decoding)  # Without dev, whose features are elsewhere.
        if self.config.task == "speaker":
            from pyspeech.tasks.speaker.settings import MAX_FRAMES

            system.refuse_long_utterances(MAX_FRAMES, "embedding")
        elif limit := getattr(system, "max_decoded_frames", None):
            system.refuse_long_utterances(limit, "decoding")
