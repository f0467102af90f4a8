"""Stage 2: what the network is trained to give."""

import logging
from pathlib import Path
from typing import Any

from pyspeech import backups, locks, manifest, stamps
from pyspeech.errors import UserError
from pyspeech.graphs.graph import GRAPH_FILE, WORDS_FILE
from pyspeech.stages.damage import changed_files
from pyspeech.stages.features import FeatureStage
from pyspeech.stages.stage import Stage
from pyspeech.stamps import Stamp
from pyspeech.tasks.experiment import DATA

log = logging.getLogger(__name__)

_GRAPHS = (f"graph-*/{GRAPH_FILE}", f"graph-*/{WORDS_FILE}")
_USUAL_FILES = (*_GRAPHS, "*-gram.arpa", "*/ali.*", "*/counts.*", "*/utt2num_*")


class TargetStage(Stage):
    number, name = 2, "targets"

    @property
    def _stamp_file(self) -> Path:
        return self.system.targets / stamps.FILE_NAME

    def finished(self) -> Stamp:
        return self.checked_stamp(self.system.targets, self._inputs())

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
        self.limit_jobs(self.experiment.labelled)
        with locks.waiting_for(folder):
            if self.whole_stamp(folder, inputs):
                self.say(f"{folder} finished earlier")
            else:
                locks.refuse_while_read(folder)
                self.say(f"making {folder}")
                with backups.remaking(folder, (*_USUAL_FILES, *Stamp.outputs_of(self._stamp_file))):
                    content = stamps.digest_files(self.system.make_targets(self))
                    outputs = manifest.list_content(folder)
                Stamp(inputs, {"content": content}, outputs).write(self._stamp_file)
        prepare_inference(self)


def prepare_inference(stage: Stage) -> None:
    """Build the graph that the decoding settings call for, unless a whole one is there."""
    folder = stage.system.targets
    with locks.waiting_for(folder), manifest.recording(folder):
        for name in changed_files(folder):
            graph = (folder / name).parent
            if any(map(Path(name).match, _GRAPHS)) and graph.is_dir():
                backup = graph.rename(backups.new_backup(folder.parent) / graph.name)
                log.warning("%s was damaged or changed; its graph is now in %s", name, backup)
        stage.system.prepare_inference(stage)
