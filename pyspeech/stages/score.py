"""Stage 5: the figures."""

import json
from dataclasses import replace
from pathlib import Path

from pyspeech import atomic, manifest, stamps
from pyspeech.schedule import history
from pyspeech.stages.damage import is_whole
from pyspeech.stages.infer import InferStage
from pyspeech.stages.stage import Stage
from pyspeech.stamps import Stamp
from pyspeech.tasks.experiment import DATA, REPORT_FILE, RESULTS_FILE, TALLIES_FILE
from pyspeech.tasks.system import Job, Result

SUMMARY_FILE = "results.txt"


class ScoreStage(Stage):
    number, name = 5, "score"

    def run(self) -> None:
        folder = self.experiment.folder
        inference = InferStage(self.experiment, self.resources)
        # Output with no stamp at all came from a stage 4 of the user's own.
        if inference.stamp_file.exists():
            inference.finished()
        stamp_file, inputs = folder / "5_score.json", self._inputs()
        if Stamp.if_current(stamp_file, {**inputs, "texts": self._texts()}) and self._is_whole():
            self.say("finished earlier")
        else:
            self.say(f"writing {folder / RESULTS_FILE}")
            self.submit(self.score)
            outputs = [RESULTS_FILE, SUMMARY_FILE, REPORT_FILE]
            Stamp({**inputs, "texts": self._texts()}, outputs=outputs).write(stamp_file)
        print((folder / SUMMARY_FILE).read_text(encoding="utf-8"), end="")
        print(f"Report: {folder / REPORT_FILE}")

    def _is_whole(self) -> bool:
        folder = self.experiment.folder
        written = (folder / name for name in (RESULTS_FILE, SUMMARY_FILE, REPORT_FILE))
        tallies = (folder / name / TALLIES_FILE for name in self.experiment.evaluated)
        return all(map(is_whole, (*written, *filter(Path.exists, tallies))))

    def _inputs(self) -> dict[str, object]:
        evaluated = self.experiment.evaluated
        sets = {name: stamps.digest_files((DATA / name).glob("*")) for name in evaluated}
        trained = stamps.digest_files([self.experiment.folder / history.FILE_NAME])
        scoring = self.system.scoring_inputs()
        return {"sets": sets, "history": trained, "code": self.own_code(), **scoring}

    def _texts(self) -> dict[str, str]:
        """Fingerprints of each set's output, and of the details that scoring writes beside it."""
        folder, evaluated = self.experiment.folder, self.experiment.evaluated
        return {name: stamps.digest_files((folder / name).glob("*.txt")) for name in evaluated}

    def score(self, job: Job) -> None:
        from pyspeech.report.page import write_report

        folder = self.experiment.folder
        results = {}
        for name in self.experiment.evaluated:
            with manifest.recording(folder / name):
                results[name] = self._score(name)
        figures = {name: result.figures for name, result in results.items() if result}
        summary = "".join(
            f"{folder / name}:\n{result.text.rstrip() if result else 'nothing to score'}\n"
            for name, result in results.items()
        )
        atomic.write_text(folder / RESULTS_FILE, json.dumps(figures, indent=1) + "\n")
        atomic.write_text(folder / SUMMARY_FILE, summary)
        write_report(self.experiment, {name: each for name, each in results.items() if each})

    def _score(self, name: str) -> Result | None:
        result = self.system.score(name)
        if not (result and result.tallies):
            return result
        result.tallies.write(self.experiment.folder / name / TALLIES_FILE)
        interval = {f"{result.tallies.figure}_interval": result.tallies.interval()}
        return replace(result, figures={**result.figures, **interval})
