"""What a recipe's stage 0 is made of."""

from pyspeech.experiment.layout import DATA, LOCAL
from pyspeech.settings import InputPath, Settings
from pyspeech.stages.data import DataStage
from pyspeech.stages.download import download

__all__ = ["DATA", "LOCAL", "DataStage", "InputPath", "Settings", "download"]
