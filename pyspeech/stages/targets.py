"""Stage 2: whether the targets must be made, and the stamp that later stages check."""

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pyspeech.errors import UserError, some
from pyspeech.stages.damage import changed_files
from pyspeech.stages.features import FeatureStage
from pyspeech.stages.scripts import local_script, plain_script
from pyspeech.stages.stage import Stage
from pyspeech.storage import backups, locks, manifest, stamps
from pyspeech.storage.stamps import Stamp

log = logging.getLogger(__name__)

_GRAPH = r"graph-[0-9a-f]{8}/(HCLG\.fst|words\.txt|added_lexicon\.txt)"
_TEXT_MODEL = r"lm-[0-9a-f]{8}\.arpa\.gz"
_USUAL_FILES = (
    _GRAPH,
    r"graph-[0-9a-f]{8}/guessed_lexicon\.txt",
    r"\d-gram\.arpa",
    _TEXT_MODEL,
    r"[^/]+/(ali\.\d+\.ark|(ali\.scp|counts|utt2num_labels)\.\d+)",
)


class TargetStage(Stage):
    number = 2

    def adopt_own_work(self) -> None:
        self.earlier(FeatureStage).adopt()

    @contextmanager
    def unfinished_targets(self) -> Iterator[bool]:
        """Lock the targets' folder. If they are missing or out of date, empty it and give True."""
        folder, inputs = self.system.targets, self._inputs()
        stamp_file = folder / stamps.FILE_NAME
        self.limit_jobs(self.experiment.labelled)
        with locks.waiting_for(folder):
            if self.whole_stamp(folder, inputs):
                self.say(f"{folder} finished earlier")
                yield False
                return
            locks.refuse_while_read(folder)
            self.say(f"making {folder}")
            if local_script(self.number):
                self.system.check()  # For the shipped script, `run.sh` did so before any stage.
            self._content: str | None = None
            with backups.remaking(folder, (*_USUAL_FILES, *Stamp.output_patterns(stamp_file))):
                yield True
                outputs = manifest.list_content(folder)
            back_up_old_graphs(folder)
            if self._content:
                self.write_stamp(stamp_file, inputs, outputs, content=self._content)

    def finish(self, files: Iterable[Path]) -> None:
        """Say that the targets are whole. Stage 3 tells by these files if they have changed."""
        self._content = stamps.digest_files(files)

    def build_graph(self) -> None:
        """Build the graph that the decoding settings call for, unless a whole one is there."""
        prepare_inference(self)

    def finished(self) -> Stamp:
        return self.checked_stamp(self.system.targets, self._inputs())

    def adopt(self) -> None:
        """For a later stage: make the targets from what the user's own script left."""
        script = plain_script(self.number)
        if script and not self.whole_stamp(self.system.targets, self._inputs()):
            log.info("Making the targets from what %s left", script)
            self.run_shipped_script()

    def _inputs(self) -> dict[str, Any]:
        features = self.earlier(FeatureStage)
        facts = {name: features.finished(name).facts for name in self.experiment.sets}
        if len({fact["dimension"] for fact in facts.values()}) > 1:
            sizes = ", ".join(f"{name} has {fact['dimension']}" for name, fact in facts.items())
            raise UserError(
                f"the sets in {self.experiment.data} must have features of one size, but {sizes}"
            )
        return {
            "settings": self.system.target_settings(),
            **{name: facts[name]["content"] for name in self.experiment.labelled},
            **self.system.target_inputs(),
        }


def back_up_old_graphs(folder: Path) -> None:
    """Move away the graphs and language models that are left from a folder's earlier targets.

    Copying a recipe changes the dates of large files, which are then kept as if a person had
    edited them. Their names do not depend on the lexicon or the states, so they would be used.
    """
    written = manifest.Manifest.read(folder)
    kept = set(manifest.list_content(folder)).difference(written.files if written else ())
    if old := sorted(name for name in kept if re.fullmatch(f"{_GRAPH}|{_TEXT_MODEL}", name)):
        backups.move(old, folder, backup := backups.new_backup(folder.parent))
        log.warning("what was made for the earlier targets is now in %s: %s", backup, some(old))


def prepare_inference(stage: Stage) -> None:
    """Have the task build what inference needs, such as a graph, in the jobs of any stage."""
    folder = stage.system.targets
    with locks.waiting_for(folder), manifest.recording(folder):
        for name in changed_files(folder):
            graph = (folder / name).parent
            if re.fullmatch(_GRAPH, name) and graph.is_dir():
                backup = graph.rename(backups.new_backup(folder.parent) / graph.name)
                log.warning("%s was damaged or changed; its graph is now in %s", name, backup)
        stage.system.prepare_inference(stage)
