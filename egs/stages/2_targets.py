"""Stage 2: make what the network learns to predict, and any decoding graph, in data/targets.

    hybrid            a flat start, then alignments; or Kaldi's alignments, imported
    asr, events, tts  a vocabulary, and each transcript's tokens
    speaker           the list of training speakers

To change this stage, copy the script to your recipe's local/ and edit it there.
"""

from pyspeech.api.stages import TargetStage


def main(stage: TargetStage) -> None:
    with stage.unfinished_targets() as unfinished:
        if unfinished:
            # The task submits its own jobs through the stage, and fills stage.system.targets.
            files = stage.system.make_targets(stage)
            stage.finish(files)
    stage.build_graph()


# This part runs once. Each job imports the script, and calls the function that was submitted.
if __name__ == "__main__":
    with TargetStage.open() as stage:
        main(stage)
