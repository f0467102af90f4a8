"""Stage 5: score each set, and write exp/NAME/results.json and report.html.

To change this stage, copy the script to your recipe's local/ and edit it there.
"""

from pyspeech.api.stages import Job, ScoreStage


def score(stage: ScoreStage, job: Job) -> None:
    """The stage's one job. A set with no references has None for its result."""
    results = {name: stage.score_set(name) for name in stage.experiment.evaluated}
    stage.write_results(results)
    stage.write_report(results)


def main(stage: ScoreStage) -> None:
    with stage.unfinished_results() as unfinished:
        if unfinished:
            stage.submit(score)
    stage.print_results()


# This part runs once. The job imports the script, and calls the function that was submitted.
if __name__ == "__main__":
    with ScoreStage.open() as stage:
        main(stage)
