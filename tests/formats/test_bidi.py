"""Display order is computed by python-bidi, an implementation of the Unicode bidirectional algorithm."""

import re

import pytest
from bidi import get_display
from hypothesis import given
from hypothesis import strategies as st

from fa_eg2.formats.bidi import add_direction_marks, split_directional_runs

TERMS = [
    *"C++ C# .NET ASP.NET Node.js f(x) print() @name --help 3D 5-HT example.com/a/ -5 +98 -2.5 −۵٫۲".split(),
    *"-٥ 1402/5/12 2026-01-02 021-12345678 +989123456789".split(),
    *("0912 345 6789", "۰۹۱۲ ۳۴۵ ۶۷۸۹", "٠٩١٢ ٣٤٥ ٦٧٨٩", "+98 912 345 6789", "(021) 8888 1234"),
    *("6037 9911 2233 4455", "Visual C++", "Windows 10"),
]


def remove_marks(text):
    return re.sub("[\u200e\u200f\u202a-\u202e\ufeff]", "", text)


def get_display_order(text):
    """The characters of a right-to-left paragraph as they are displayed, from left to right."""
    return remove_marks(get_display(text, base_dir="R"))


@pytest.mark.parametrize("template", ["با {} کار", "{} خوب", "این {}.", "این «{}» است", "این ({}) و", "{}"])
def test_terms_are_displayed_in_typed_order(template):
    for term in TERMS:
        assert term in get_display_order(add_direction_marks(template.format(term)))


def test_unmarked_terms_are_reversed():
    assert "++C" in get_display_order("با C++ کار")
    assert "6789 345 0912" in get_display_order("با 0912 345 6789 کار")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("C++، .NET، -5", "-5 ،.NET ،C++"),
        ("C++ ۲۳", "۲۳ C++"),
        ("10 20 30", "30 20 10"),
        ("۱۰-۲۰", "۲۰-۱۰"),
        ("- ۵", "۵ -"),
        ("Python.", ".Python"),
    ],
)
def test_lists_ranges_and_sentence_punctuation_stay_right_to_left(text, expected):
    assert get_display_order(add_direction_marks("و " + text)).removesuffix(" و") == expected


@given(st.text("اب Cx0۱٥5+-.()/،", max_size=30))
def test_runs_concatenate_to_the_text(text):
    assert remove_marks("".join(run for run, _ in split_directional_runs(text))) == text


def test_persian_text_gets_no_marks():
    text = "در ۱۴۰۲/۵/۱۲، ۲۳ نفر (۵٪) آمدند."
    assert add_direction_marks(text).replace("\u200f", "") == text
    assert add_direction_marks("سلام، ۲۳ نفر.") == "سلام، ۲۳ نفر."
