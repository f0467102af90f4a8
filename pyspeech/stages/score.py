"""Stage 5: the figures."""

import json

from pyspeech import atomic, stamps
from pyspeech.stages.infer import RESULTS_FILE, InferStage
from pyspeech.stages.stage import Stage
from pyspeech.stamps import Stamp
from pyspeech.tasks.experiment import DATA
from pyspeech.tasks.system import Job

SUMMARY_FILE = "results.txt"


class ScoreStage(Stage):
    number, name = 5, "score"

    def run(self) -> None:
        folder = self.experiment.folder
        inference = InferStage(self.experiment, self.resources)
        # Output with no stamp at all came from a stage 4 of the user's own.
        if inference.stamp_file.exists():
            inference.finished()
        if Stamp.if_current(folder / "5_score.json", self._inputs()):
            self.say("finished earlier")
        else:
            self.say(f"writing {folder / RESULTS_FILE}")
            self.submit(self.score)
            Stamp(self._inputs(), outputs=[RESULTS_FILE, SUMMARY_FILE]).write(
                folder / "5_score.json"
            )
        print((folder / SUMMARY_FILE).read_text(encoding="utf-8"), end="")

    def _inputs(self) -> dict[str, object]:
        sets = {
            name: stamps.digest_files(
                [*(DATA / name).glob("*"), *(self.experiment.folder / name).glob("*.txt")]
            )
            for name in self.experiment.evaluated
        }
        return {"sets": sets, **self.system.scoring_inputs()}

    def score(self, job: Job) -> None:
        folder = self.experiment.folder
        results = {name: self.system.score(name) for name in self.experiment.evaluated}
        figures = {name: result.figures for name, result in results.items() if result}
        summary = "".join(
            f"{folder / name}:\n{result.text.rstrip() if result else 'nothing to score'}\n"
            for name, result in results.items()
        )
        atomic.write_text(folder / RESULTS_FILE, json.dumps(figures, indent=1) + "\n")
        atomic.write_text(folder / SUMMARY_FILE, summary)
