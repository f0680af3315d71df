"""Splitting and joining sentences, and adjusting their cue times."""

import json
import random
import re

import pytest
from playwright.sync_api import expect

from fa_eg2.formats import serialize_segment
from fa_eg2.formats.bidi import add_direction_marks
from tests.server.page.driver import DONE, Tab, make_audio
from tests.server.page.scripted import get_sentence_texts
from tests.server.page.test_logic import make_random_segments

TEXTS = [*map(add_direction_marks, get_sentence_texts(5))]  # as displayed


def download_words(tab):
    return [word for segment in json.loads(tab.download("json"))["segments"] for word in segment["words"]]


def download_cue_times(tab, format_name="srt"):
    times = re.findall(r"00:00:(\S+) --> 00:00:(\S+)", tab.download(format_name).replace(",", "."))
    return [(float(start), float(end)) for start, end in times]


def test_split_keeps_every_word_and_each_half_has_its_own_speaker(tab):
    tab.transcribe()
    tab.correct(1, "امروز ما درباره‌ی کتاب گفت و گو می‌کنیم.")
    words = download_words(tab)
    tab.get_word(1, 4).dblclick()  # inside the words that replace «حرف می‌زنیم»
    tab("#editor .split").click()
    halves = ["امروز ما درباره‌ی کتاب گفت", "و گو می‌کنیم."]
    expect(tab.sentences).to_have_text([TEXTS[0], *halves, *TEXTS[2:]])
    tab.press("Enter")
    tab("#editor select").select_option(label="گویندهٔ تازه")
    tab("#editor .done").click()
    tab.reload()
    expect(tab.sentences).to_have_count(6)
    assert download_words(tab) == words
    assert tab.download("text").splitlines()[1:3] == [halves[0], f"گوینده ۱: {halves[1]}"]
    assert "<v گوینده ۱>" in tab.download("vtt")
    tab.get_word(1, 3).click()
    expect(tab("#alternatives button")).to_have_text(["کباب", "حساب"])
    tab.get_word(1, 0).dblclick()
    tab("#editor .restore").click()
    expect(tab.sentences.nth(1)).to_have_text("امروز درباره‌ی کتاب حرف")


def test_keys_split_and_join_and_each_step_can_be_undone(tab):
    tab.transcribe()
    words = download_words(tab)
    tab("#text").focus()
    for key in ("ArrowDown", "s"):
        tab.press(key)
    expect(tab.get_notice("editor")).to_be_visible()  # a sentence cannot be split before its first word
    for key in ("ArrowLeft", "s"):
        tab.press(key)
    expect(tab.sentences.first).to_have_text("سلام،")
    assert [start for start, _ in download_cue_times(tab)[:2]] == [0.5, words[1]["start"]]
    tab("#text").focus()
    tab.press("m")
    joined = TEXTS[0].removeprefix("سلام، ") + " " + TEXTS[1]
    expect(tab.sentences).to_have_text(["سلام،", joined, *TEXTS[2:]])
    tab.get_word(2, 0).dblclick()
    for key in ("Home", "Backspace"):
        tab.press(key)
    expect(tab("#editor textarea")).to_have_value(f"{joined} {TEXTS[2]}")
    tab.press("Shift+Enter")  # the caret is at the removed boundary
    expect(tab.sentences).to_have_text(["سلام،", joined, *TEXTS[2:]])
    for sentence_count in (4, 5, 6, 5):
        tab.press("Control+z")
        expect(tab.sentences).to_have_count(sentence_count)
    expect(tab.sentences).to_have_text(TEXTS)
    expect(tab("#status")).to_have_text(DONE)
    for _ in range(3):
        tab.press("Control+y")
    expect(tab.sentences).to_have_count(4)
    assert download_words(tab) == words


def test_boundaries_can_be_edited_during_a_job_and_reach_other_tabs_and_backups(
    tab, context, server, scripted, browser
):
    scripted.hang(after=12)
    tab.choose_files({"talk.wav": make_audio(18)})
    expect(tab.sentences).to_have_count(3)
    tab.wait_until_saved()
    other_tab = Tab(context, server.url)
    other_tab.type_in_editor(2, "در حال نوشتن")
    tab.get_word(0, 0).dblclick()
    tab("#editor .join").click()
    expect(other_tab.sentences).to_have_count(2)
    other_tab.page.keyboard.type("!")  # its sentence now has another index
    scripted.unblocked.set()
    expected = [f"{TEXTS[0]} {TEXTS[1]}", "در حال نوشتن!", *TEXTS[3:], TEXTS[0]]
    expect(tab.sentences).to_have_text(expected)
    backup = tab.click_to_download("#back-up-all").path().read_bytes()
    with browser.new_context() as other_context:
        restored_tab = Tab(other_context, server.url)
        restored_tab.choose_files({"backup.zip": backup})
        expect(restored_tab.sentences).to_have_text(expected)

    other_tab.correct(0, "تغییر پس از پیوستن")
    expect(tab.sentences.first).to_have_text("تغییر پس از پیوستن")
    tab("#undo").click()  # undoing only the second sentence's removal would duplicate its words
    expect(tab.sentences).to_have_count(len(expected))


def test_cue_times_are_adjusted_on_the_waveform_and_exported(tab):
    tab.transcribe()
    original_times = download_cue_times(tab)
    tab.get_word(1, 0).dblclick()
    tab("#editor .show-timing").click()
    tab.wait_until("timing.querySelector('canvas').getContext('2d').getImageData(9, 9, 1, 1).data[3]")
    tab("#timing [data-edge=start] [data-direction='-1']").dblclick()
    for key in ("Alt+t", "Tab", "ArrowLeft", "Shift+ArrowLeft"):
        tab.press(key)
    expect(tab("#timing output")).to_have_text(["۰:۰۳٫۳۰", "۰:۰۵٫۳۸"])
    tab.press("Enter")
    tab.reload()
    for format_name in ("srt", "vtt"):
        assert download_cue_times(tab, format_name) == [original_times[0], (3.3, 5.38), *original_times[2:]]
    assert "\t3.300\t5.380\t" in tab.download("tsv")

    tab.get_word(1, 0).dblclick()
    tab.press("Alt+t")
    track = tab(".waveform").bounding_box()
    tab(".handle[data-edge=end]").drag_to(tab(".waveform"), target_position={"x": track["width"] - 9, "y": 9})
    tab.press("Enter")
    (_, end), (next_start, _) = download_cue_times(tab)[1:3]
    assert 6.6 < next_start == pytest.approx(end + 0.09, abs=0.01)  # the next cue's start is pushed along
    tab("#undo").click()
    tab.get_word(1, 0).dblclick()
    tab("#timing .reset").click()
    tab("#editor .done").click()
    expect(tab("#status")).to_have_text(DONE)
    assert download_cue_times(tab) == original_times


_EDIT_RANDOMLY = """async ([records, choices]) => {
    const [store, library, edits, history, documents] = await Promise.all(
        ["state/store", "state/library", "state/edits", "state/history", "text/documents"].map(
            (name) => import(`./static/${name}.js`)));
    const id = library.createTranscript({name: "random", media: {name: "random.wav"}, finished: true});
    library.updateTranscript(id, {sentences: {...records}});
    await library.openTranscript(id);
    const getSegments = () => documents.buildSegments(store.getOpenEntry(), store.getOpenRecords());
    const before = getSegments();
    for (const [first, second] of choices) {
        const index = Math.floor(first * store.getOpenSentences().length);
        if (second < 0.3) edits.joinSentences(index, 1);
        else edits.splitSentence({index, position: Math.floor(30 * (second - 0.3))});
    }
    const after = getSegments();
    choices.forEach(history.undo);
    return JSON.stringify([before, after, getSegments()]);
}"""


def test_random_splits_and_joins_change_no_word(tab):
    rng = random.Random(0)
    for _ in range(20):
        records = [{"words": serialize_segment(segment)["words"]} for segment in make_random_segments(rng, 8)]
        for record in rng.sample(records, 4):
            texts = [word["text"] for word in record["words"] if rng.random() < rng.choice([0, 0.9, 1])]
            position = rng.randint(0, len(texts))
            texts[position:position] = ["تازه"] * rng.choice([0, 1, 15, 60])
            record["typed"] = " ".join(texts)
        choices = [(rng.random(), rng.random()) for _ in range(12)]
        before, after, undone = json.loads(tab.evaluate(_EDIT_RANDOMLY, [records, choices]))
        assert after != before == undone
        assert [word for each in after for word in each["words"]] == [
            word for each in before for word in each["words"]
        ]
