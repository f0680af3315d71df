import pytest

from fa_eg2.text.normalize import UNKNOWN, split_words
from fa_eg2.text.pronunciation import list_pronunciations, transliterate_latin_words


def test_a_word_has_the_ways_of_its_digits_and_its_latin_letters():
    assert list_pronunciations("کتاب،") == ["کتاب،"]
    assert {"هزار و پانصد", "هزار و پونصد"} <= set(list_pronunciations("۱۵۰۰"))
    assert list_pronunciations("PDFها")[0] == "پی دی افها"


@pytest.mark.parametrize(
    ("text", "is_usable"),
    [
        ("با Wi-Fi و ۲ تا iPhone13", True),
        ("Google Chrome", True),
        ("سلام [noise] خوبی", False),
        ("this is not Persian at all", False),
        ("سلام 中", False),
    ],
)
def test_latin_words_are_sounded_only_where_they_are_said_in_persian(text, is_usable):
    assert (UNKNOWN not in split_words(transliterate_latin_words(text))) == is_usable
