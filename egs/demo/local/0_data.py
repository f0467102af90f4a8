"""Stage 0 for the demo: digit strings in synthetic speech, with other voices in dev and test."""

import logging
import random
from collections.abc import Mapping, Sequence

import soundfile
from pydantic import Field

from espeak import Synthesizer
from pyspeech.api import UserError
from pyspeech.api.data import DataDir
from pyspeech.api.recipes import LOCAL, DataStage, Settings

log = logging.getLogger("pyspeech.demo")

LEXICON = {
    "zero": "Z IH R OW",
    "one": "W AH N",
    "two": "T UW",
    "three": "TH R IY",
    "four": "F AO R",
    "five": "F AY V",
    "six": "S IH K S",
    "seven": "S EH V AH N",
    "eight": "EY T",
    "nine": "N AY N",
}


class DemoSettings(Settings):
    train_voices: int = Field(60, ge=1)
    held_out_voices: int = Field(12, ge=1)
    """Voices in dev, and as many again in test."""
    utterances_per_voice: int = Field(8, ge=1)


class Demo(DataStage):
    needs_corpus = False
    settings_class = DemoSettings

    def prepare(self) -> Mapping[str, DataDir]:
        log.info("The speech is synthetic: eSpeak NG says it")
        lines = (f"{word} {phones}\n" for word, phones in LEXICON.items())
        (LOCAL / "lexicon.txt").write_text("".join(lines))
        (LOCAL / "wav").mkdir()
        synthesiser = Synthesizer()
        voices = synthesiser.voices()
        random.Random(0).shuffle(voices)
        train, held_out = self.settings.train_voices, self.settings.held_out_voices
        if train + 2 * held_out > len(voices):
            raise UserError(f"data: there are only {len(voices)} voices for train, dev and test")
        return {
            "test": self.speak(synthesiser, voices[:held_out]),
            "dev": self.speak(synthesiser, voices[held_out : 2 * held_out]),
            "train": self.speak(synthesiser, voices[2 * held_out :][:train]),
        }

    def speak(self, synthesiser: Synthesizer, voices: Sequence[str]) -> DataDir:
        utt2spk, text, wav = {}, {}, {}
        for voice in voices:
            speaker = "synthetic_" + "".join(filter(str.isalnum, voice))
            for number in range(self.settings.utterances_per_voice):
                name = f"{speaker}-{number:02d}"
                chance = random.Random(name)
                words = " ".join(chance.choices(list(LEXICON), k=chance.randint(3, 7)))
                samples = synthesiser.say(words, voice, words_a_minute=chance.randint(130, 190))
                path = (LOCAL / "wav" / f"{name}.wav").absolute()
                soundfile.write(path, samples, synthesiser.sample_rate)
                utt2spk[name], text[name], wav[name] = speaker, words, str(path)
        return DataDir(utt2spk, text, wav)


if __name__ == "__main__":
    Demo.main()
