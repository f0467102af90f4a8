"""Stage 1: compute each set's features and CMVN statistics, in data/KIND-ID/SET.

To change this stage, copy the script to your recipe's local/ and edit it there.
"""

from pyspeech.api.stages import FeatureStage, Job


def extract(stage: FeatureStage, job: Job) -> None:
    """One job of the array. It has a part of each unfinished set."""
    for part in stage.parts(job):
        part.compute_features()  # writes feats.JOB.ark
        part.accumulate_statistics()  # reads it back, checks it, and sums each speaker's frames


def main(stage: FeatureStage) -> None:
    with stage.unfinished_sets() as sets:
        if sets:
            jobs = max(features.split(stage.jobs) for features in sets)
            stage.submit(extract, jobs)
        for features in sets:
            features.join_feats_scp()
            features.compute_cmvn()
            features.finish()


# This part runs once. Each job imports the script, and calls the function that was submitted.
if __name__ == "__main__":
    with FeatureStage.open() as stage:
        main(stage)
