import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fa_eg2.evaluation.metrics.rules import STRICT_WER, WER
from fa_eg2.evaluation.metrics.scores import NormalisedTexts, count_errors
from fa_eg2.evaluation.report.differences import Change, find_top_confusions, list_changes
from tests.evaluation import scoring_helpers
from tests.evaluation.scoring_helpers import SENTENCES, write_tsv
from tests.helpers import SAMPLE

run_cli = scoring_helpers.run_cli
texts = st.lists(st.text("ابآ،", min_size=1, max_size=3), max_size=9).map(" ".join)

DISABLED_FEATURES = "gpu quic background-networking component-update sync"
MARKUP = '</script><img src=x onerror="document.title=1">{{7*7}}'


@given(texts, texts, st.sampled_from([WER, STRICT_WER]))
def test_as_many_words_are_coloured_as_there_are_errors(reference, hypothesis, measure):
    wrong = [c for c in list_changes(measure, reference, hypothesis) if c.kind not in ("equal", "respace")]
    assert (
        len(wrong)
        == count_errors(measure, NormalisedTexts([reference]), NormalisedTexts([hypothesis])).errors[0]
    )


def test_confusions_pair_like_words_as_they_were_written():
    references = NormalisedTexts(["آمدم.", "دیروز امدم", "بله"])
    hypotheses = NormalisedTexts(["خب آمده‌ام که", "دیروز آمده‌ام", "بله"])
    assert find_top_confusions(WER, references, hypotheses, 1) == [(Change("replace", "آمدم", "آمده‌ام"), 2)]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        flags = ["--no-first-run", *(f"--disable-{name}" for name in DISABLED_FEATURES.split())]
        yield driver.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def open_report(run_cli, browser):
    """Open the report of these files. On teardown, assert that it made no request and logged no error."""
    page, problems = browser.new_page(), []
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or problems.append(request))
    page.on("console", problems.append)
    page.on("pageerror", problems.append)

    def open_report(*files):
        assert run_cli("score", "--test-set", *files, "--report", "out/report.html")[0] == 0
        page.goto(Path("out/report.html").resolve().as_uri())
        return page

    yield open_report
    page.close()
    assert problems == []


def play_clip(page, row):
    """Play a clip, and return its duration."""
    return page.locator(f"#row-{row} audio").evaluate("async audio => (await audio.play(), audio.duration)")


def test_the_page_shows_differences_and_plays_without_the_files(open_report):
    shutil.copy(SAMPLE, "a.wav")
    rows = [
        ("a.wav", 0, 1, SENTENCES[0]),
        ("a.wav", 1, 1.5, SENTENCES[2]),
        ("gone.wav", "", "", SENTENCES[3]),
    ]
    hypotheses = [("a.wav#0-1", "امروز هوای خیلی خوب است نه"), ("a.wav#1-1.5", "ما به تهران می رویم")]
    page = open_report(write_tsv("ref.tsv", rows, "path\tstart\tend\ttext"), write_tsv("hyp.tsv", hypotheses))
    Path("a.wav").unlink()
    assert page.evaluate("getComputedStyle(document.body).direction") == "rtl"
    assert [play_clip(page, row) for row in (1, 2)] == pytest.approx([1, 0.5], abs=0.15)
    shown = {
        kind: page.locator(f".clip .{kind}").all_text_contents() for kind in ("replace", "delete", "insert")
    }
    assert shown == {"replace": ["هواهوای"], "delete": ["فردا–"], "insert": ["–نه"]}
    assert page.locator("#worst a").all_text_contents() == ["gone.wav", "a.wav#0-1", "a.wav#1-1.5"]
    assert "gone.wav" in page.locator("#problems").text_content()
    assert page.locator("#plots svg").count() == 4

    page.select_option("#order", "row")
    assert page.locator(".clip").first.get_attribute("id") == "row-1"
    page.fill("#search", "كتاب")
    assert page.locator(".clip:visible").get_attribute("id") == "row-3"


def test_audio_past_the_limit_plays_from_its_file(open_report, monkeypatch, sample_waveform):
    monkeypatch.setattr("fa_eg2.evaluation.report.players.EMBEDDED_SECONDS", 1)
    shutil.copy(SAMPLE, "a #1?.wav")
    page = open_report(*(write_tsv(name, [("a #1?.wav", "سلام")]) for name in ("ref", "hyp")))
    assert page.locator("audio").get_attribute("src") == "../a%20%231%3F.wav"
    assert play_clip(page, 1) == pytest.approx(len(sample_waveform) / 16000, abs=0.05)


def test_users_text_stays_text(open_report):
    references = write_tsv("ref.tsv", [(MARKUP, MARKUP, MARKUP)], "path\ttext\tspeaker")
    page = open_report(
        references, write_tsv('<b id="x">.tsv', [(MARKUP, f"<i>سلام</i> {MARKUP}"), ("<u>", "")])
    )
    assert page.locator("img, i, u, #x").count() == 0
    assert page.locator(".reference").text_content() == MARKUP
    assert page.locator("script").count() == 1


def test_a_large_set_lists_its_worst_clips(open_report, monkeypatch):
    monkeypatch.setattr("fa_eg2.evaluation.report.page.MAX_CLIPS", 2)
    page = open_report(
        write_tsv("ref", SENTENCES), write_tsv("hyp", [*SENTENCES[:4], "قطار", "بچه‌ها در حیاط بازی"])
    )
    assert page.locator(".clip").evaluate_all("clips => clips.map(clip => clip.id)") == ["row-5", "row-6"]
    assert "The worst 2 of 6 clips" in page.locator("#clips h2").text_content()
