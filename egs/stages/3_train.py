"""Stage 3: train the network, or resume its training, and write exp/NAME/final.

To change this stage, copy the script to your recipe's local/ and edit it there.
"""

from typing import TYPE_CHECKING

from pyspeech.api.stages import Job, TrainStage

if TYPE_CHECKING:  # Only the workers load torch.
    from pyspeech.api.training import Trainer


def train(trainer: "Trainer") -> None:
    """The training loop. Every rank runs it, and gets the same values from each call."""
    schedule = trainer.schedule  # newbob, unless the configuration names another
    trainer.start()  # Validates the untrained model, or resumes from the last checkpoint.
    while not trainer.is_finished:
        state = trainer.state  # this iteration's number, learning_rate and batch_size
        trainer.train(state)
        cv = trainer.cross_validate()
        if schedule.accepts(state, cv):
            # Keep the model. Newbob grows the batch, and lowers the rate once the gains are small.
            trainer.accept(schedule.after_acceptance(state, cv))
        else:
            # Go back to the last accepted model. Newbob lowers the rate, or stops.
            trainer.roll_back(schedule.after_rejection(state, cv))


def worker(stage: TrainStage, job: Job) -> None:
    """One training process. There is one for each GPU, or --nproc of them."""
    with stage.join_ranks() as ranks:
        task = stage.open_archives()  # the features and targets, with the network and its losses
        with stage.trainer(task, ranks) as trainer:  # On a signal, it saves and leaves this block.
            train(trainer)
            stage.write_final_model(trainer)


def main(stage: TrainStage) -> None:
    with stage.unfinished_model() as unfinished:
        if unfinished:
            stage.launch(worker)  # one job on each node, which starts that node's workers


# This part runs once. Each worker imports the script, and calls `worker`.
if __name__ == "__main__":
    with TrainStage.open() as stage:
        main(stage)
