"""What the scripts of stages 1 to 5 are made of. None of this loads torch."""

from pyspeech.experiment.system import Job
from pyspeech.stages.feature_sets import SetPart, UnfinishedSet
from pyspeech.stages.features import FeatureStage
from pyspeech.stages.infer import InferStage
from pyspeech.stages.score import ScoreStage
from pyspeech.stages.stage import Stage
from pyspeech.stages.targets import TargetStage
from pyspeech.stages.train import TrainStage

__all__ = [
    "FeatureStage",
    "InferStage",
    "Job",
    "ScoreStage",
    "SetPart",
    "Stage",
    "TargetStage",
    "TrainStage",
    "UnfinishedSet",
]
