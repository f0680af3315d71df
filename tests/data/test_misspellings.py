from fa_eg2.data.corpora.misspellings import find_misspellings


def test_misspellings_are_corrected_and_real_homophones_are_kept():
    frequency = {
        "حاضر": 900,
        "حاظر": 300,
        "حاضرم": 50,
        "حاظرم": 9,
        "حیات": 800,
        "حیاط": 20,
        "نفت": 500,
        "نفط": 3,
    }
    attested = {"حاضر", "حاظر", "حاضرم", "حیات", "حیاط", "نفت"}
    assert find_misspellings(frequency, attested) == {"حاظر": "حاضر", "حاظرم": "حاضرم", "نفط": "نفت"}


def test_a_colloquial_word_is_not_corrected_into_a_formal_one():
    assert find_misspellings({"نظاره": 500, "نذاره": 10, "نزاره": 8}, {"نظاره"}) == {"نزاره": "نذاره"}
