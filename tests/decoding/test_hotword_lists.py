import pytest

from fa_eg2 import InputError
from fa_eg2.decoding.biasing.hotwords import Hotwords, extract_prompt_entries


@pytest.mark.parametrize("separator", [", ", "،", "; ", " | "])
def test_a_comma_separates_entries(separator):
    for line in (f"Python{separator}تهران", f"تهران{separator}Python"):
        assert Hotwords([line]).written == {"تهران": "تهران", "پایتون": "Python"}


@pytest.mark.parametrize(
    "entries",
    [
        ["Go = گو، گولنگ"],
        ["گو، گولنگ = Go"],
        ["Go\tگو\tگولنگ\t"],
        ["Written\tSpoken", "Go\tگو\tگولنگ"],
        ["Term\tPronunciation", "گو\tGo", "۲\tGo\tگولنگ"],
        ["Go", "- Go = گو", "2. Go = گولنگ"],
        {"Go": ["گو", "گولنگ"]},
        {"Go": "گو، گولنگ"},
    ],
)
def test_every_pronunciation_syntax_is_parsed(entries):
    hotwords = Hotwords.from_entries(entries)
    assert (hotwords.written, hotwords.derived) == ({"گو": "Go", "گولنگ": "Go"}, set())


@pytest.mark.parametrize("content", ["Go,گو\nتهران,\n", 'sep=;\nword;sound\n"Go";گو\nتهران;\n;\n'])
def test_the_columns_of_a_csv_file_give_a_pronunciation(tmp_path, content):
    (tmp_path / "terms.CSV").write_text(content, "utf-16")
    assert Hotwords.read(tmp_path / "terms.CSV").written == {"گو": "Go", "تهران": "تهران"}


def test_a_persian_column_respells_only_a_similar_word():
    assert Hotwords(["تهران\tشیراز"]).written == {"تهران": "تهران", "شیراز": "شیراز"}
    assert Hotwords(["طهران\tتهران"]).written == {"تهران": "طهران"}


@pytest.mark.parametrize(
    "marker", ["- ", "-", "* ", "•\t", "1. ", "1.", "۱۲) ", "۳- ", "۳ - ", "(4) ", "5\t", "الف) "]
)
def test_list_markers_are_stripped(marker):
    hotwords = Hotwords([marker + "مهرآباد", marker + "Python", "-----"])
    assert hotwords.written == {"مهرآباد": "مهرآباد", "پایتون": "Python"}


@pytest.mark.parametrize("entry", ["۲۲ بهمن", "3-D", "2.5G", ".NET", "C#"])
def test_an_entry_that_resembles_a_list_marker_is_kept(entry):
    assert set(Hotwords([entry]).written.values()) == {entry}


def test_a_derived_pronunciation_has_a_lower_boost_and_precedence():
    hotwords = Hotwords.from_entries({"Python": None, "تهران": None})
    assert hotwords.derived == {"پایتون"}
    assert hotwords.boosts["پایتون"] < hotwords.boosts["تهران"]
    assert Hotwords(["پایتون", "Python"]).written == {"پایتون": "پایتون"}
    assert Hotwords(["python"], base=Hotwords(["Python = پیتون"])).written == {"پیتون": "Python"}


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        (["Москва"], "needs its sound in Persian letters"),
        (["Python = paiton"], "needs its sound in Persian letters"),
        (["Python = پایتون، Java = جاوا"], "a line of its own"),
        (["تهران، Python = پایتون"], "a line of its own"),
        ({"Python": 2.0}, "give a sound"),
        ([("Python", "پایتون")], "is a string"),
        (["کتاب"] * 10_001, "the limit is"),
    ],
)
def test_invalid_entries_are_refused(entries, cause):
    with pytest.raises(InputError, match=cause):
        Hotwords.from_entries(entries)


def test_a_prompt_gives_its_latin_names_but_not_its_english_prose():
    assert extract_prompt_entries("Docker, New York, and so on, in a talk") == ["Docker", "New York"]
