"""Stage 4: run the trained model on the dev and test sets, and write exp/NAME/SET.

To change this stage, copy the script to your recipe's local/ and edit it there.
"""

from pyspeech.api.stages import InferStage


def main(stage: InferStage) -> None:
    with stage.unfinished_output() as unfinished:
        if unfinished:
            # The decoding weights or the threshold are chosen on dev, and saved in final/.
            files = stage.system.choose_on_dev(stage)
            # Every other set is then run with them.
            files += stage.system.infer(stage)
            stage.finish(files)


# This part runs once. Each job imports the script, and calls the function that was submitted.
if __name__ == "__main__":
    with InferStage.open() as stage:
        main(stage)
