"""The page's modules that need no document, called directly."""

import json
import random
import re
from itertools import pairwise
from pathlib import Path

from fa_eg2 import server as package
from fa_eg2.formats import serialize_segment
from fa_eg2.formats.bidi import add_direction_marks
from fa_eg2.formats.paragraphs import group_paragraphs
from fa_eg2.results import Segment, Word

STATIC = Path(package.__file__).with_name("static")
LAYERS = ["lib", "text", "state", "i18n", "services", "views"]


def make_random_segments(rng, count):
    seconds, segments = 0.0, []
    for _ in range(count):
        seconds += rng.choice([0, 0.2, 0.7, 1.5, 1.5, 3])
        starts = [round(seconds + 0.25 * index, 3) for index in range(rng.randint(2, 30))]
        words = (
            Word(rng.choice(["من", "کتاب", "دو واژه"]), start, end, 1) for start, end in pairwise(starts)
        )
        segments.append(Segment(tuple(words), speaker=1 + (rng.random() < 0.05)))
        seconds = starts[-1]
    return segments


def test_corrected_words_keep_or_share_recognized_times(tab):
    words = [{"text": text, "start": 2 * index, "end": 2 * index + 1} for index, text in enumerate("abcd")]
    timed = tab.call_module(
        "text/timeline", "m.buildTimeline([x])", {"words": words, "typed": "a, x y c z d"}
    )
    assert [(word["text"], word["start"], word["end"]) for word in timed] == [
        ("a,", 0, 1), ("x", 2, 2.5), ("y", 2.5, 3), ("c", 4, 5), ("z", 5, 5.14), ("d", 6, 7)
    ]  # fmt: skip


def test_random_corrections_are_exported_with_every_word(tab, server):
    rng = random.Random(0)
    for _ in range(20):
        sentences = [serialize_segment(segment) for segment in make_random_segments(rng, 8)]
        for sentence in rng.sample(sentences, 5):
            words = [word for word in sentence["text"].split() if rng.random() < rng.choice([0, 0.9, 1])]
            position = rng.choice([0, len(words) // 2, len(words)])
            sentence["typed"] = " ".join(
                words[:position] + ["تازه"] * rng.choice([0, 1, 15, 80]) + words[position:]
            )
        serialized = tab.call_module(
            "text/documents", "JSON.stringify(m.buildSegments({speakerNames: {}}, x))", sentences
        )
        segments = [{"words": segment["words"]} for segment in json.loads(serialized)]
        lines = server.http.post("/export", json={"format": "txt", "segments": segments}).text.splitlines()
        assert lines == [text for sentence in sentences if (text := sentence.get("typed", sentence["text"]))]


def test_paragraph_breaks_match_the_server(tab):
    segments = make_random_segments(random.Random(1), 300)
    groups = tab.call_module(
        "text/paragraphs", "m.groupParagraphs(x)", [serialize_segment(segment) for segment in segments]
    )
    texts = [" ".join(segments[index].text for index in group) for group in groups]
    assert texts == [paragraph.text for paragraph in group_paragraphs(segments)]


def test_search_ignores_spelling_variants(tab):
    for query, text, expected in [
        ("میروم", "من می‌روم", ["می‌روم"]),
        ("می‌روم", "می روم میروم", ["می روم", "میروم"]),
        ("علي", "عَلی و علىِ", ["عَلی", "علىِ"]),
        ("ﻛﺘﺎﺏ", "کتـــاب", ["کتـــاب"]),
        ("12", "۱۲ و ١٢", ["۱۲", "١٢"]),
        ("c++ (", "C++ ( ccc", ["C++ ("]),
        ("در", "بود را", []),
        ("\u200c ", "یک دو", []),
        ("میخورم", "می خورم، کمی خورم", ["می خورم"]),
        ("نمیروم", "نمی روم", ["نمی روم"]),
        ("کتابها", "کتاب ها و کتاب هادی", ["کتاب ها"]),
        ("مادر", "ما در خانه", []),
        ("سلام به", "سلام، به او", ["سلام، به"]),
        ("رییس", "رئیس", ["رئیس"]),
    ]:
        matches = tab.call_module("text/search", "m.findMatches([{typed: x[1]}], x[0], false)", [query, text])
        assert [text[match["start"] : match["end"]] for match in matches] == expected


def test_replacing_changes_only_what_was_meant(tab):
    for query, replacement, text, expected, expected_count in [
        (" یه ", " یک ", "یه سیب و گلابی‌های یه یه باغ، یه.", "یک سیب و گلابی‌های یک یک باغ، یک.", 4),
        ("را ", "رو ", "چرا راه را بستی؟ این را.", "چرا راه رو بستی؟ این رو.", 2),
        ("می ", "می\u200c", "زمین کمی می لرزد و می‌ماند می.", "زمین کمی می‌لرزد و می‌ماند می.", 1),
        (" ها", "\u200cها", "کتاب ها با هادی", "کتاب‌ها با هادی", 1),
        ("ي", "ی", "رئیس عليِ ایران", "رئیس علیِ ایران", 1),
        ("أ", "ا", "آب و رأی", "آب و رای", 1),
        ("ة", "ه", "خانۀ مدرسة", "خانۀ مدرسه", 1),
        ("میخورم", "می‌خورم", "می خورم و می‌خورم", "می‌خورم و می‌خورم", 1),
        ("سلام به", "درود بر", "سلام، به او", "درود، بر او", 1),
        ("کتاب", "حساب", "کتابِ من", "حسابِ من", 1),
        (" خب ", "", "آمد خب.", "آمد.", 1),
        ("ـ", "", "کتـاب", "کتاب", 1),
    ]:
        matches = "m.findMatches(x[0], x[1], m.hasOuterSpace(x[1]))"
        result = tab.call_module(
            "text/search",
            f"m.replaceMatches(x[0], {matches}, x[1], x[2])",
            [[{"typed": text}], query, replacement],
        )
        assert result == {"texts": {"0": expected}, "count": expected_count}


def test_direction_marks_match_the_server(tab):
    rng = random.Random(0)
    tokens = (
        "با و C++ C# .NET -5 +98 ۰۹۱۲ 0912 345 6789 ٣٤ (021) f(x) ( ) ، 10-20 2026-01-02 ۱۴۰۳/۱/۲ % a".split()
    )
    texts = [rng.choice(["", " ", " "]).join(rng.choices(tokens, k=rng.randint(1, 6))) for _ in range(2000)]
    marked_texts = tab.call_module("text/direction", "x.map(m.addDirectionMarks)", texts)
    assert marked_texts == [add_direction_marks(text) for text in texts]


def test_every_used_message_exists_in_both_languages(tab):
    messages = tab.call_module("i18n/messages", "m.MESSAGES")
    sources = "".join(path.read_text(encoding="utf-8") for path in STATIC.rglob("*.*"))
    used = re.findall(r'(?:data-(?:text|label|hint)=|translate\(|Failure\(|code: )"(\w+)"', sources)
    assert set(used) <= messages.keys()
    for persian, english in messages.values():
        assert set(re.findall(r"{\w+}", persian)) == set(re.findall(r"{\w+}", english))


def test_no_module_imports_from_a_higher_layer():
    for index, layer in enumerate(LAYERS):
        sources = "".join(path.read_text(encoding="utf-8") for path in (STATIC / layer).glob("*.js"))
        assert sources
        assert not set(re.findall(r'from "\.\./(\w+)/', sources)) & set(LAYERS[index + 1 :]), layer
