import pytest

import tones
from inline import run_inline

BY_WER = (tones.CTC, "schedule.metric=wer")


@pytest.fixture(scope="session")
def recipe(tmp_path_factory):
    """exp/good ends on a rejection, and exp/bad has hardly learned. A test word is markup."""
    folder = tmp_path_factory.mktemp("report")
    tones.write_recipe_data(folder, train=8, dev=2, test=3)
    text = folder / "data/test/text"
    text.write_text(text.read_text().replace("aigu", "<script>document.title=1</script>$x^$", 1))
    run_inline(folder, "good", *BY_WER)
    run_inline(folder, "bad", *BY_WER, "train.learning_rate=1e-6", "train.passes=1")
    return folder
