import pytest

import tones
from inline import run_inline

CONF = """
task: asr
features: {num_mel_bins: 12, sample_rate: 8000}
tokens: {kind: words}
model: {name: tdnn, width: 24, subsampling: 4, contexts: [[-2, 0, 2], [-1, 0, 1]]}
train: {optimizer: adam, learning_rate: 1e-2, batch_size: 500, passes: 5, clip_norm: 5}
schedule: {metric: wer, max_iterations: 3, keep_rate_iterations: 2}
"""


@pytest.fixture(scope="session")
def recipe(tmp_path_factory):
    """exp/good ends on a rejection, and exp/bad has hardly learned. A test word is markup."""
    folder = tmp_path_factory.mktemp("report")
    tones.write_recipe_data(folder, train=8, dev=2, test=3)
    text = folder / "data/test/text"
    text.write_text(text.read_text().replace("aigu", "<script>document.title=1</script>$x^$", 1))
    run_inline(folder, "good", CONF)
    run_inline(folder, "bad", CONF, "train.learning_rate=1e-6", "train.passes=1")
    return folder
