"""Encoder states against those of Transformers' own preprocessors and forward passes."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers

import tiny_pretrained
from pyspeech.errors import UserError
from pyspeech.pretrained import encoder_files, sources
from pyspeech.pretrained.architecture import Architecture

LARGE = {"feat_extract_norm": "layer", "do_stable_layer_norm": True, "conv_bias": True}
FAMILY = {
    "wav2vec2": {},
    "wav2vec2-large": LARGE,
    "hubert": {"family": "hubert"},
    "wavlm": {"family": "wavlm"},
    "wavlm-large": {"family": "wavlm", **LARGE},
}
NAMES = ["whisper", *FAMILY]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    tiny_pretrained.whisper(root / "whisper")
    for name, changes in FAMILY.items():
        tiny_pretrained.wav2vec2(root / name, **changes)
    return {name: sources.locate(str(root / name)) for name in NAMES}


def noise(samples, seed=0):
    """On the 16-bit scale, with an offset and a level that rises."""
    values = np.random.default_rng(seed).normal(0.1, 1, samples) * np.linspace(1, 4000, samples)
    return values.astype(np.float32)


@torch.no_grad()
def by_transformers(folder, samples, layer=None):
    """Whisper's stock encoder takes one length, so it gets as many positions as the clip has."""
    extractor = transformers.AutoFeatureExtractor.from_pretrained(folder)
    model = transformers.AutoModel.from_pretrained(folder)
    prepared = extractor(samples / 32768, sampling_rate=16000, padding=False, return_tensors="pt")
    inputs = prepared[model.main_input_name]
    if model.config.model_type == "whisper":
        model = model.encoder
        model.config.max_source_positions = positions = inputs.shape[-1] // 2
        weights = model.embed_positions.weight[:positions]
        model.embed_positions = torch.nn.Embedding.from_pretrained(weights)
    output = model(inputs, output_hidden_states=True)
    return (output.hidden_states[layer] if layer else output.last_hidden_state)[0].numpy()


@pytest.mark.parametrize("layer", [None, 1])
@pytest.mark.parametrize("name", NAMES)
def test_states_equal_those_of_transformers(models, name, layer):
    samples = noise(16000)
    expected = by_transformers(models[name].folder, samples, layer)
    found = encoder_files.load(models[name], layer).states(samples, len(expected))
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("name", NAMES)
@torch.no_grad()
def test_states_do_not_depend_on_the_other_clips_of_a_batch(models, name):
    encoder = encoder_files.load(models[name])
    clips = [noise(size, seed) for seed, size in enumerate([9000, 160, 4960, 9000, 5130])]
    counts = [-(-len(clip) // 320) for clip in clips]
    together = encoder([torch.tensor(clip) for clip in clips], counts)
    for clip, count, states in zip(clips, counts, together, strict=True):
        assert states.shape == (count, tiny_pretrained.WIDTH)
        np.testing.assert_allclose(states, encoder.states(clip, count), atol=1e-4)


@pytest.mark.parametrize("name", ["whisper", "wav2vec2"])
def test_over_30_s_is_encoded_in_windows_with_3_s_of_context(models, name):
    encoder, samples = encoder_files.load(models[name]), noise(32 * 16000)
    states = encoder.states(samples, 1600)
    np.testing.assert_array_equal(states[:800], encoder.states(samples[: 19 * 16000], 800))
    np.testing.assert_array_equal(states[800:], encoder.states(samples[13 * 16000 :], 950)[150:])


@pytest.mark.parametrize("name", ["whisper", "wavlm-large"])
def test_a_saved_encoder_is_smaller_and_gives_the_same_states(models, name, tmp_path):
    source, samples = models[name], noise(8000)
    encoder_files.save(source, 1, tmp_path / "copy")
    copy = sources.Source.read(tmp_path / "copy")
    sizes = [(each.folder / "model.safetensors").stat().st_size for each in (copy, source)]
    assert sizes[0] < sizes[1]
    assert copy.revision == source.revision
    found, expected = (encoder_files.load(each, 1).states(samples, 25) for each in (copy, source))
    np.testing.assert_array_equal(found, expected)


def changed(source, folder, **changes):
    shutil.copytree(source.folder, folder)
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | changes))
    return sources.locate(str(folder))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "bert"}, "of the type bert; give one of whisper, wav2vec2"),
        ({"add_adapter": True}, "a frame shift other than 20 ms"),
        (
            {"num_hidden_layers": 3},
            r"has no weights for encoder\.layers\.2",
        ),
        ({"intermediate_size": 64}, "cannot load .*changed"),
    ],
)
def test_a_model_that_cannot_be_used_is_refused(models, tmp_path, changes, message):
    with pytest.raises(UserError, match=message):
        encoder_files.load(changed(models["wav2vec2"], tmp_path / "changed", **changes))


def test_truncated_weights_and_a_missing_layer_are_refused(models, tmp_path):
    source = changed(models["whisper"], tmp_path / "cut")
    with pytest.raises(UserError, match="has 2 layers, so no layer 3"):
        Architecture.of(source, 3)
    weights = source.folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:9000])
    with pytest.raises(UserError, match=r"cannot load .*cut"):
        encoder_files.load(source)


def test_code_beside_a_model_is_never_run(models, tmp_path):
    own = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    source = changed(models["wav2vec2"], tmp_path / "own", auto_map=own)
    (source.folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    assert type(encoder_files.load(source).model) is transformers.Wav2Vec2Model
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
def test_the_real_whisper_tiny_gives_the_states_of_transformers(tmp_path):
    source = sources.fetch("openai/whisper-tiny", tmp_path)
    assert len(source.revision) == 40
    encoder = encoder_files.load(source)
    for seconds in (30, 2):  # At 30 s, Transformers' encoder is as it was published.
        samples = noise(seconds * 16000)
        expected = by_transformers(source.folder, samples)
        np.testing.assert_allclose(encoder.states(samples, 50 * seconds), expected, atol=5e-3)
