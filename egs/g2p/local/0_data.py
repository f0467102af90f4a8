from pyspeech.api.data import DataDir, Lexicon
from pyspeech.api.recipes import DataStage


class Words(DataStage):
    def prepare(self) -> dict[str, DataDir]:
        lexicon = Lexicon.read(self.corpus / "lexicon.txt", strip_stress=True).pronunciations
        data = DataDir({w: w for w in lexicon}, {w: " ".join(lexicon[w][0]) for w in lexicon})
        words = data.utterances
        dev, test = words[0::40], words[20::40]
        sets = {"train": {*words} - {*dev, *test}, "dev": dev, "test": test}
        return {name: data.subset(keys) for name, keys in sets.items()}


Words.main()
