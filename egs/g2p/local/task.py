from collections import namedtuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, one_hot, pad
from torch.nn.utils.rnn import pad_sequence

from pyspeech.api.tasks import TextSystem
from pyspeech.api.training import (
    Dataset,
    Examples,
    LengthBuckets,
    Sum,
    Task,
    build_decoder,
    build_encoder,
    greedy_search,
)

Batch = namedtuple("Batch", "letters lengths phones")


class Words(Dataset[Batch]):
    def __init__(self, text: dict[str, list[str]], symbols: list[str]) -> None:
        self.names = list(text)
        self.phones = [[*map(symbols.index, text[word]), 0] for word in text]  # 0 is the end.
        self.lengths = [len(word) + len(text[word]) for word in text]

    def load(self, examples: Examples) -> Batch:
        phones = [torch.tensor(self.phones[item]) for item in examples.items]
        letters, lengths = spell([self.names[item] for item in examples.items])
        return Batch(letters, lengths, pad_sequence(phones, True, -100))


def spell(words: list[str]) -> tuple[Tensor, Tensor]:
    codes = [torch.tensor(list(word.encode())) for word in words]
    return one_hot(pad_sequence(codes, True), 256).float(), torch.tensor([len(c) for c in codes])


class Model(nn.Module):
    def __init__(self, symbols: int) -> None:
        super().__init__()
        self.encoder = build_encoder("blstm", 256, layers=2, width=64)
        self.decoder = build_decoder("recurrent", self.encoder.width, symbols, location_reach=3)


class Pronounce(Task[Batch]):
    def __init__(self, train: Words, dev: Words, symbols: int) -> None:
        self.training_set, self.cv_set, self.symbols, self.train = train, dev, symbols, train
        self.plan = LengthBuckets(np.array(train.lengths))  # The batch size counts tokens.

    def build_model(self) -> Model:
        return Model(self.symbols)

    def counts(self, examples: Examples) -> dict[str, int]:
        return {"loss": sum(len(self.train.phones[item]) for item in examples.items)}

    def losses(self, model: nn.Module, batch: Batch) -> dict[str, Sum]:
        assert isinstance(model, Model)
        memory = model.encoder(batch.letters, batch.lengths)
        logits = model.decoder(memory, batch.lengths, pad(batch.phones[:, :-1].relu(), (1, 0)))
        total = cross_entropy(logits.transpose(1, 2), batch.phones, reduction="sum")
        return {"loss": Sum(total, int((batch.phones >= 0).sum()))}


class G2p(TextSystem):
    def build_task(self) -> Pronounce:
        train, dev = (Words(self.text(name), self.symbols) for name in ("train", "dev"))
        return Pronounce(train, dev, len(self.symbols))

    def predict(self, model: nn.Module, keys: list[str]) -> list[list[int]]:
        assert isinstance(model, Model)
        letters, lengths = spell(keys)
        memory = model.encoder(letters, lengths)
        return greedy_search(model.decoder, memory, lengths, 3 * lengths + 5)
