"""What a recipe's stage 0 is made of."""

from pyspeech.settings import InputPath, Settings
from pyspeech.stages.data import DataStage
from pyspeech.stages.download import download
from pyspeech.tasks.experiment import DATA, LOCAL

__all__ = ["DATA", "LOCAL", "DataStage", "InputPath", "Settings", "download"]
