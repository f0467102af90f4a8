"""Stage 2: what the network is trained to give."""

import shutil
from pathlib import Path
from typing import Any

from pyspeech import locks, stamps
from pyspeech.errors import UserError
from pyspeech.stages.features import FeatureStage
from pyspeech.stages.stage import Stage
from pyspeech.stamps import Stamp
from pyspeech.tasks.experiment import DATA


class TargetStage(Stage):
    number, name = 2, "targets"

    @property
    def _stamp_file(self) -> Path:
        return self.system.targets / stamps.FILE_NAME

    def finished(self) -> Stamp:
        stamp = Stamp.if_current(self._stamp_file, self._inputs())
        return stamp or self.out_of_date(self.system.targets)

    def _inputs(self) -> dict[str, Any]:
        features = FeatureStage(self.experiment, self.resources)
        facts = {name: features.finished(name).facts for name in self.experiment.sets}
        if len({fact["dimension"] for fact in facts.values()}) > 1:
            sizes = ", ".join(f"{name} has {fact['dimension']}" for name, fact in facts.items())
            raise UserError(f"the sets in {DATA} must have features of one size, but {sizes}")
        return {
            "settings": self.system.target_settings(),
            **{name: facts[name]["content"] for name in self.experiment.labelled},
            **self.system.target_inputs(),
        }

    def run(self) -> None:
        folder, inputs = self.system.targets, self._inputs()
        with locks.waiting_for(folder):
            if Stamp.if_current(self._stamp_file, inputs):
                self.say(f"{folder} finished earlier")
            else:
                locks.refuse_while_read(folder)
                self.say(f"making {folder}")
                self._clear()
                content = stamps.digest_files(self.system.make_targets(self))
                files = (path for path in folder.rglob("*") if path.is_file())
                outputs = [str(path.relative_to(folder)) for path in files if path.name != "lock"]
                Stamp(inputs, {"content": content}, outputs).write(self._stamp_file)
            self.system.prepare_inference(self)

    def _clear(self) -> None:
        self._stamp_file.unlink(missing_ok=True)
        for path in self.system.targets.iterdir():
            if path.is_dir():
                shutil.rmtree(path)
            elif path.name != "lock":
                path.unlink()
