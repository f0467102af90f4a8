import pytest
import torch

from pyspeech.api import UserError
from pyspeech.api.training import build_decoder, build_encoder


def test_networks_are_built_by_their_names_and_settings_in_yaml():
    encoder = build_encoder("tdnn", 3, width=6, subsampling=2)
    memory = encoder(torch.zeros(1, 8, 3), torch.tensor([8]))
    decoder = build_decoder("transformer", encoder.width, 5, layers=1)
    logits = decoder(memory, torch.tensor([4]), torch.tensor([[0, 2]]))
    assert (memory.shape, logits.shape) == ((1, 4, 6), (1, 2, 5))


def test_a_wrong_name_or_setting_is_one_message():
    with pytest.raises(UserError, match=r"encoder.widht: .* did you mean width"):
        build_encoder("tdnn", 3, widht=6)
    with pytest.raises(UserError, match=r"decoder: .* did you mean recurrent"):
        build_decoder("recurent", 3, 5)
