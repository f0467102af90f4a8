"""Stage 5: scoring each set, and writing the results and the report."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from pyspeech.experiment.layout import REPORT_FILE, RESULTS_FILE, TALLIES_FILE
from pyspeech.experiment.registry import own_code
from pyspeech.experiment.system import Result
from pyspeech.schedule import history
from pyspeech.stages.damage import is_whole
from pyspeech.stages.infer import InferStage
from pyspeech.stages.scripts import plain_script
from pyspeech.stages.stage import Stage
from pyspeech.storage import atomic, manifest, stamps

SUMMARY_FILE = "results.txt"
_OUTPUTS = [RESULTS_FILE, SUMMARY_FILE, REPORT_FILE]


class ScoreStage(Stage):
    number = 5

    @contextmanager
    def unfinished_results(self) -> Iterator[bool]:
        """Give True if the results are missing or out of date, and then stamp the new ones."""
        folder, inference = self.experiment.folder, self.earlier(InferStage)
        # Output with no stamp at all came from a stage 4 of the user's own.
        if inference.stamp_file.exists() and not plain_script(inference.number):
            inference.finished()
        stamp_file, inputs = folder / "5_score.json", self._inputs()
        if self.current_stamp(stamp_file, {**inputs, "texts": self._texts()}) and self._is_whole():
            self.say("finished earlier")
            yield False
            return
        self.say(f"writing {folder / RESULTS_FILE}")
        yield True
        self.write_stamp(stamp_file, {**inputs, "texts": self._texts()}, _OUTPUTS)

    def score_set(self, name: str) -> Result | None:
        """Score a set, and write the details into its folder. None if it has no references."""
        folder = self.experiment.folder / name
        with manifest.recording(folder):
            result = self.system.score(name)
            if not (result and result.tallies):
                return result
            result.tallies.write(folder / TALLIES_FILE)
        interval = {f"{result.tallies.metric}_interval": result.tallies.interval()}
        return replace(result, metrics={**result.metrics, **interval})

    def write_results(self, results: Mapping[str, Result | None]) -> None:
        """Write results.json for programs, and results.txt for people."""
        folder = self.experiment.folder
        metrics = {name: result.metrics for name, result in results.items() if result}
        summary = "".join(
            f"{folder / name}:\n{result.text.rstrip() if result else 'nothing to score'}\n"
            for name, result in results.items()
        )
        atomic.write_text(folder / RESULTS_FILE, json.dumps(metrics, indent=1) + "\n")
        atomic.write_text(folder / SUMMARY_FILE, summary)

    def write_report(self, results: Mapping[str, Result | None]) -> None:
        from pyspeech.report.page import write_report

        write_report(self.experiment, {name: each for name, each in results.items() if each})

    def print_results(self) -> None:
        print((self.experiment.folder / SUMMARY_FILE).read_text(encoding="utf-8"), end="")
        print(f"Report: {self.experiment.folder / REPORT_FILE}")

    def _is_whole(self) -> bool:
        folder = self.experiment.folder
        tallies = (folder / name / TALLIES_FILE for name in self.experiment.evaluated)
        files = (*(folder / name for name in _OUTPUTS), *filter(Path.exists, tallies))
        return all(map(is_whole, files))

    def _inputs(self) -> dict[str, object]:
        data, evaluated = self.experiment.data, self.experiment.evaluated
        sets = {name: stamps.digest_files((data / name).glob("*")) for name in evaluated}
        trained = stamps.digest_files([self.experiment.folder / history.FILE_NAME])
        scoring = self.system.scoring_inputs()
        return {"sets": sets, "history": trained, "code": own_code(self.config), **scoring}

    def _texts(self) -> dict[str, str]:
        """Fingerprints of each set's output, and of the details that scoring writes beside it."""
        folder, evaluated = self.experiment.folder, self.experiment.evaluated
        return {name: stamps.digest_files((folder / name).glob("*.txt")) for name in evaluated}
