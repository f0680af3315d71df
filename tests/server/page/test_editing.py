"""Playing, correcting, finding and downloading."""

import io
import re

import docx
import pytest
from playwright.sync_api import expect

from fa_eg2.pipeline.options import TranscriptionOptions
from fa_eg2.results import Span
from tests.server.page.driver import DONE, Tab, make_audio
from tests.server.page.scripted import get_sentence_texts, make_segment

SETTINGS = {"speakers": "auto", "punctuation": False, "numbers": "digits", "language": "fa"}


def test_corrections_are_escaped_in_every_download(tab, server):
    tab.transcribe(name="<img src=x onerror=alert(1)>.wav")
    assert tab.download("srt") == server.post(make_audio(), format="srt").text
    tab.correct(0, "<i>سلام</i> دوستان!")
    tab.correct(1, "")
    assert tab.download("text").splitlines() == ["<i>سلام</i> دوستان!", *get_sentence_texts(5)[2:]]
    assert tab.download("timed").startswith(
        "رونوشت <img src=x onerror=alert(1)>.wav (مدت 00:15)\n\n[00:00] <i>سلام</i> دوستان!\n\n[00:06] من"
    )
    assert "‹i›سلام" in tab.download("srt") and "&lt;i&gt;سلام" in tab.download("vtt")
    assert "<i>سلام</i>" in docx.Document(io.BytesIO(tab.download("docx"))).paragraphs[1].text
    assert tab("main img, aside img, main i").count() == 0
    tab.sentences.nth(1).click()  # a sentence with no words left can still be opened
    tab("#editor .restore").click()
    expect(tab.sentences.nth(1)).to_have_text(get_sentence_texts(2)[1])


def test_escape_undo_and_redo(tab):
    tab.transcribe()
    tab.get_word(2, 2).dblclick()
    tab.page.keyboard.type("ها")  # the caret is at the word that was clicked
    tab.press("Enter")
    corrected = "من هر روزها یک کتاب می‌خوانم."
    expect(tab.sentences.nth(2)).to_have_text(corrected)
    tab.type_in_editor(2, "اشتباه")
    tab.page.keyboard.type(" شد")
    for key, text in [
        ("Escape", corrected),
        ("Control+y", "اشتباه شد"),
        ("Control+z", corrected),
        ("Control+z", get_sentence_texts(3)[2]),
    ]:
        tab.press(key)
        expect(tab.sentences.nth(2)).to_have_text(text)
    tab("#redo").click()
    tab.reload()
    expect(tab.sentences.nth(2)).to_have_text(corrected)


def test_escape_reverts_everything_and_leaves_the_transcript_uncorrected(tab):
    tab.transcribe()
    original = tab.download("json")
    tab.type_in_editor(0, "متن تازه")
    tab("#editor select").select_option(label="گویندهٔ تازه")
    tab("#editor textarea").press("x")
    tab.press("Alt+t")
    tab.press("ArrowRight")
    expect(tab("#status")).to_have_text("اصلاح‌شده")
    tab.press("Escape")
    expect(tab("#status")).to_have_text(DONE)
    for keys in (
        ["x", "Escape"],
        ["x", "Backspace", "Enter"],
        ["x", "Enter", "Control+z"],
        ["x", "End", "Delete", "x", "Escape"],
    ):
        tab.get_word(2, 0).dblclick()
        for key in keys:
            tab.press(key)
        expect(tab("#status")).to_have_text(DONE)
    tab.reload()
    expect(tab("#status")).to_have_text(DONE)
    assert tab.download("json") == original


def test_space_plays_after_a_click_on_a_control(tab):
    tab.transcribe()
    tab.correct(0, "یک")
    tab.correct(0, "دو")
    tab.wait_until("video.readyState > 1")
    tab("#show-find").click()
    tab("#query").fill("یک")
    tab("#replacement").fill("یکی")
    for index, selector in enumerate(["#undo", "#replace-all", "#whole-words"]):
        tab(selector).click()
        tab.press("Space")
        expect(tab("#video")).to_have_js_property("paused", index % 2 == 1)
    expect(tab.sentences.first).to_have_text("یکی")
    expect(tab("#whole-words")).to_be_checked()
    tab("#title #download").focus()
    for key in ("Tab", "Space"):  # a button that was reached by keyboard is still activated
        tab.press(key)
    expect(tab.sentences.first).to_have_text("یک")


def test_double_click_on_the_bottom_line_opens_the_editor(tab):
    tab.transcribe(make_audio(240))
    word = tab.get_word(51, 2)
    for _ in range(2):  # the first scroll lays out the block
        word.evaluate("node => node.scrollIntoView({block: 'end'})")
        tab.evaluate("new Promise(resolve => requestAnimationFrame(() => setTimeout(resolve)))")
    box = word.bounding_box()
    tab.page.mouse.dblclick(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, delay=60)
    expect(tab("#editor textarea")).to_have_value(get_sentence_texts(2)[1])
    expect(tab("#status")).to_have_text(DONE)


def test_arrows_reach_deleted_sentences_and_alternatives(tab):
    tab.transcribe()
    tab.correct(2, "")
    for key in ("ArrowRight", "ArrowRight", "ArrowRight"):
        tab.press(key)
    expect(tab("#alternatives button")).to_have_text(["کباب", "حساب"])
    expect(tab("#alternatives button").last).to_have_attribute("aria-keyshortcuts", "2")
    for key in ("2", "ArrowDown"):
        tab.press(key)
    expect(tab("#alternatives button")).to_have_text(["بازگرداندن جمله"])
    tab.press("1")
    expect(tab.sentences.nth(2)).to_have_text(get_sentence_texts(3)[2])
    expect(tab(".typed")).to_have_text(["حساب"])


def test_acting_on_a_word_that_another_tab_deleted_does_nothing(tab, context, server):
    tab.transcribe()
    tab.wait_until_saved()
    other_tab = Tab(context, server.url)
    for index, position, text in [(4, 4, "بیشتر"), (1, 2, "امروز درباره‌ی حرف می‌زنیم.")]:
        tab.get_word(index, position).click()
        expect(tab("#alternatives-popup")).to_be_visible()
        other_tab.correct(index, text)
        expect(tab("#alternatives-popup")).to_be_hidden()
        for key in ("1", "0", "Enter", "Escape"):
            tab.press(key)
        expect(tab.sentences.nth(index)).to_have_text(text)
    expect(tab("#undo")).to_be_disabled()


def test_low_confidence_words_are_resolved_by_click_or_key(tab):
    tab.transcribe(make_audio(21))
    expect(tab(".low-confidence")).to_have_text(["کتاب", "می‌گذرد.", "کتاب"])
    tab.get_word(1, 2).click()
    expect(tab("#alternatives button")).to_have_text(["کباب", "حساب"])
    tab("#alternatives button").last.click()
    for key in "n1n0":
        tab.press(key)
    expect(tab(".typed")).to_have_text(["حساب", "می‌گذارد."])
    tab.reload()
    expect(tab.sentences.nth(6)).to_have_text(get_sentence_texts(2)[1])
    expect(tab(".low-confidence")).to_have_count(0)


def test_cursor_tracks_playback_and_keys_control_it(tab):
    tab.transcribe(make_audio(240))
    tab.get_word(2, 3).click()
    tab.wait_until("video.played.length && video.currentTime > 7.6")
    assert tab.evaluate("video.played.start(0)") == pytest.approx(
        make_segment(2).words[3].start - 0.15, abs=0.05
    )
    tab.press("Space")
    tab("#position").fill("213.6")
    expect(tab.get_word(71, 0)).to_have_class("current")
    expect(tab(".current")).to_be_in_viewport()
    tab("#text").focus()
    for key, location in [("j", (70, 0)), ("ArrowLeft", (70, 1)), ("ArrowDown", (71, 0))]:
        tab.press(key)
        expect(tab.get_word(*location)).to_have_class("current")
    tab.press("Enter")
    tab.evaluate("void (window.edited = document.querySelector('.current'))")
    for key in ("Alt+i", "Alt+i", "Alt+k"):  # these work while typing
        tab.press(key)
    tab.wait_until("video.currentTime > 214.5 && document.querySelector('.current') !== window.edited")
    assert tab.evaluate("video.playbackRate") == 1.5
    expect(tab("#editor textarea")).to_have_value(get_sentence_texts(2)[1])


def test_find_and_replace(tab):
    tab.transcribe(make_audio(30))
    tab.press("Control+f")
    tab.page.keyboard.type("كتاب")  # with the Arabic kaf
    expect(tab("#match-count")).to_have_text("۱ از ۶")
    tab("#whole-words").check()
    expect(tab(".match")).to_have_count(4)
    tab("#replacement").fill("کتاب $& خوب")
    tab("#replace").click()
    expect(tab("#match-count")).to_have_text("۲ از ۴")
    tab("#query").fill("مي خوانم")
    tab("#replacement").fill("می‌نویسم")
    tab("#replace-all").click()
    text = tab.download("text")
    assert (text.count("کتاب $& خوب حرف"), text.count("می‌نویسم."), text.count("خوانم")) == (1, 2, 0)
    tab("#undo").click()
    expect(tab(".match")).to_have_count(2)


def test_a_query_with_an_outer_space_replaces_whole_words(tab):
    tab.transcribe()
    tab.correct(0, "چرا راه را و این را؟")
    tab.press("Control+f")
    tab("#query").fill("را")
    expect(tab("mark")).to_have_text(["را"] * 4)  # only the matched letters
    tab("#query").fill("را ")
    expect(tab("#whole-words")).to_be_checked()
    expect(tab("#replace-all")).to_contain_text("۲")
    tab("#replacement").fill("رو ")
    tab("#replace-all").click()
    expect(tab.sentences.first).to_have_text("چرا راه رو و این رو؟")
    expect(tab("#match-count")).to_have_text("۲ مورد جایگزین شد")


def test_speakers_are_renamed_and_reassigned(tab, server):
    tab("#settings summary").click()
    tab("#speakers").select_option("2")
    tab.transcribe()
    assert tab.download("text") == server.post(make_audio(), speakers=2, format="txt").text
    tab(".speaker").first.click()
    tab.page.keyboard.type("<سارا>")
    tab.press("Enter")
    expect(tab(".speaker")).to_have_text(["<سارا>", "گوینده ۲", "<سارا>"])
    tab.get_word(2, 0).dblclick()
    tab("#editor select").select_option(label="<سارا>")
    tab("#editor .done").click()
    tab(".speaker").last.click()
    tab("#paragraph-speaker").select_option(label="گویندهٔ تازه")
    tab("#speaker .primary").click()
    tab.reload()
    expect(tab.sentences).to_have_count(5)
    paragraphs = re.findall(r"(\[.*\] .*?):", tab.download("timed"))
    assert paragraphs == ["[00:00] <سارا>", "[00:09] گوینده ۲", "[00:12] گوینده ۳"]


def test_downloads_match_the_server_output(tab, server, scripted):
    scripted.foreign_speech = (Span(61.0, 75.0),)
    tab.transcribe()
    expect(tab("#omitted")).to_contain_text("۱:۰۱ تا ۱:۱۵: به زبانی دیگر است")
    assert tab.download("json") == server.post(make_audio(), name="talk.wav").text
    assert tab.download("text") == server.post(make_audio(), format="txt").text
    assert tab.download("timed").endswith("\n\n[گفتار به زبان دیگر، از 01:01 تا 01:15]\n")
    tab("#settings summary").click()
    tab("#speakers").select_option("auto")
    for checkbox in ("#punctuation", "#digits", "#all-persian"):
        tab(checkbox).click()
    tab.transcribe(name="two.wav")
    assert scripted.options.get_cache_key() == TranscriptionOptions.from_kwargs(SETTINGS).get_cache_key()
    expect(tab("#omitted")).to_be_hidden()
    for format_name in ("md", "vtt", "tsv", "rttm"):
        assert (
            tab.download(format_name)
            == server.post(make_audio(), name="two.wav", format=format_name, **SETTINGS).text
        )


@pytest.mark.parametrize("index", [0, 2])
def test_long_insertions_produce_readable_cues(tab, index):
    tab.transcribe()
    tab.correct(index, "این واژه‌های تازه " * 5 + get_sentence_texts(3)[index])
    cues = re.findall(r"00:00:(.+) --> 00:00:(.+)\n((?:.+\n)+)", tab.download("srt").replace(",", "."))
    assert all(len(text) / (float(end) - float(start)) < 45 for start, end, text in cues)
    assert float(cues[-1][0]) == make_segment(4).start


# A textarea's text has no ranges, so it is measured in an element with the same text and direction.
_IS_LEFT_TO_RIGHT = """(node, term) => {
    if (node.value) node = document.body.appendChild(Object.assign(document.createElement("p"), {
        textContent: node.value, dir: getComputedStyle(node).direction}));
    const [walker, characters] = [document.createTreeWalker(node, NodeFilter.SHOW_TEXT), []];
    for (let text; (text = walker.nextNode());) {
        text.data.split("").forEach((character, offset) => {
            const range = new Range();
            range.setStart(text, offset);
            range.setEnd(text, offset + 1);
            if (!/[\\u200e\\u200f]/.test(character)) characters.push([character, range]);
        });
    }
    const start = characters.map(([character]) => character).join("").indexOf(term);
    const lefts = characters.slice(start, start + term.length)
        .map(([, range]) => range.getBoundingClientRect().left);
    return start >= 0 && lefts.every((left, index) => !index || left > lefts[index - 1]);
}"""


def test_left_to_right_terms_keep_their_order_while_typing_and_afterwards(tab):
    terms = ["C++", ".NET", "-5", "+98", "0912 345 6789", "۰۹۱۲ ۳۴۵ ۶۷۸۹"]
    text = "با " + " و ".join(terms) + " یا C#"
    tab.choose_files({"ضبط 2026-01-02.wav": make_audio()})
    tab.type_in_editor(0, "")
    tab.page.keyboard.type(text + "#")
    tab.press("Backspace")
    assert all(tab("#editor textarea").evaluate(_IS_LEFT_TO_RIGHT, term) for term in terms)
    tab.press("End")  # the caret is after a direction mark
    tab.press("Backspace")
    tab.press("Enter")
    assert all(tab.sentences.first.evaluate(_IS_LEFT_TO_RIGHT, term) for term in terms)
    assert all(tab(selector).evaluate(_IS_LEFT_TO_RIGHT, "2026-01-02") for selector in ("#name", "#entries"))
    assert tab.download("text").splitlines()[0] == text[:-1]  # no direction mark is stored


def test_back_returns_to_the_list_on_a_phone(tab):
    tab.page.set_viewport_size({"width": 360, "height": 560})
    tab.transcribe()
    for go_back in (tab.page.go_back, tab("#back").click, tab.page.go_back):
        go_back()
        expect(tab("#text")).to_be_hidden()
        tab("#entries .summary").click()
        expect(tab("#text")).to_be_visible()
    assert tab.evaluate("history.length") == 3  # the blank page, the list and the transcript


def test_layout_fits_360_pixels_in_both_languages(context, server):
    tab = Tab(context, server.url)
    tab.page.set_viewport_size({"width": 360, "height": 560})
    for direction, label in [("rtl", "انتخاب فایل"), ("ltr", "Choose files")]:
        expect(tab("html")).to_have_attribute("dir", direction)
        expect(tab("#choose")).to_have_text(label)
        tab.choose_files({"empty.wav": b""})
        expect(tab("#jobs .failed").last).to_be_in_viewport(ratio=1)
        tab.choose_files({direction * 40 + ".wav": make_audio(60)[:-1001]})
        expect(tab.get_notice("damage")).to_be_in_viewport(ratio=1)
        tab("#show-find").click()
        tab.get_word(19, 0).dblclick()
        for control in tab("main :is(.bar, #editor) :is(button, input, select, textarea):visible").all():
            expect(control).to_be_in_viewport(ratio=0.99)
        assert tab.evaluate(
            "[document.documentElement.scrollWidth, document.documentElement.scrollHeight]"
        ) == [
            360,
            560,
        ]
        tab("#back").click()
        tab("#language").click()
        tab.reload()
        tab("#back").click()
