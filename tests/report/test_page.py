"""report.html, in a real browser."""

import base64
import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

from pyspeech.experiment.registry import open_experiment
from pyspeech.report import refresher
from recipes import results


@pytest.fixture(scope="module")
def browser():
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    flags = ["headless", "disable-gpu", "disable-dev-shm-usage", "disable-component-update"]
    flags += ["host-resolver-rules=MAP * ~NOTFOUND", *(["no-sandbox"] if os.geteuid() == 0 else [])]
    for flag in flags:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chromium:
        yield chromium


def texts(browser, selector):
    found = browser.find_elements(By.CSS_SELECTOR, selector)
    return [" ".join(element.get_attribute("textContent").split()) for element in found]


def test_the_page_stands_alone_and_shows_the_run(browser, recipe, tmp_path):
    shutil.copy(recipe / "exp/good/report.html", tmp_path)
    browser.get((tmp_path / "report.html").as_uri())
    metrics = results(recipe / "exp/good")["test"]
    low, high = metrics["wer_interval"]
    card = f"test wer {metrics['wer']:.2f} 95% interval {low:.2f} to {high:.2f}"
    assert texts(browser, ".card")[1] == card
    assert texts(browser, "tr.rejected td:first-child") == ["3"]

    images = browser.find_elements(By.TAG_NAME, "img")
    titles = [image.get_attribute("alt").split()[0] for image in images]
    assert titles == ["CV", "Loss", "Learning", "Batch", "Throughput:", "The", "The"]
    assert all(image.get_property("naturalWidth") > 100 for image in images)
    assert b"rejected" in base64.b64decode(images[0].get_attribute("src").partition(",")[2])
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert not browser.find_elements(By.CSS_SELECTOR, "meta[http-equiv=refresh]")


def test_markup_in_a_transcript_stays_text(browser, recipe):
    browser.get((recipe / "exp/good/report.html").as_uri())
    assert texts(browser, ".utterance .substitution") == [
        "<script>document.title=1</script>$x^$aigu"
    ]
    assert browser.title == "exp/good"
    assert not browser.find_elements(By.TAG_NAME, "script")


def test_the_page_fits_a_phone(browser, recipe):
    browser.set_window_size(500, 800)
    browser.get((recipe / "exp/bad/report.html").as_uri())
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")


def test_during_training_the_page_follows_the_history(recipe, tmp_path, monkeypatch):
    folder = shutil.copytree(recipe / "exp/good", tmp_path / "live")
    lines = (folder / "history.jsonl").read_text().splitlines(keepends=True)
    monkeypatch.setattr(refresher, "_INTERVAL_SECONDS", 0)
    following = refresher.Refresher(open_experiment(folder))
    for done in (0, 2):
        (folder / "history.jsonl").write_text("".join(lines[: done + 1]))
        following.poll()
        page = (folder / "report.html").read_text()
        assert f"Training: {done} of at most 3 iterations" in page
        assert 'http-equiv="refresh"' in page and "Results on" not in page
