"""Detection of misspelt words in a corpus, so that the recogniser does not learn them.

Persian has several letters for some sounds, and typists confuse them. Low frequency alone does not
distinguish a misspelling from a rare homophone, so a list of known errors and attestation in reliable sources
are used too.
"""

from collections import defaultdict
from collections.abc import Container, Mapping

from fa_eg2.text.letters import ALPHABET, HOMOPHONES

_MERGE_HOMOPHONES = str.maketrans(
    {ALPHABET[index]: ALPHABET[group[0]] for group in HOMOPHONES for index in group}
)
_MIN_FREQUENCY_RATIO = 10  # of the correct spelling to an unlisted misspelling

# Common misspellings, as `wrong:right`. They are also corrected inside longer words. The list is
# model-labelled.
_KNOWN_MISSPELLINGS = dict(
    pair.split(":")
    for pair in (
        "حاظر:حاضر ظبط:ضبط توجیح:توجیه ترجیه:ترجیح انظباط:انضباط احظار:احضار اظطرار:اضطرار اظطراب:اضطراب "
        "مظطرب:مضطرب مضخرف:مزخرف مضنون:مظنون لحضه:لحظه لهذه:لحظه لهظه:لحظه منضم:منظم نضیر:نظیر منضور:منظور "
        "منتضر:منتظر انتضار:انتظار مواضب:مواظب وضیفه:وظیفه حفاضت:حفاظت حافض:حافظ اظافه:اضافه ظرر:ضرر "
        "ظعیف:ضعیف حظور:حضور غلیض:غلیظ حظرت:حضرت مریظ:مریض عوظ:عوض بعظی:بعضی ظمن:ضمن موظوع:موضوع "
        "گذارش:گزارش برگذار:برگزار سپاسگذار:سپاسگزار شکرگذار:شکرگزار خبرگذاری:خبرگزاری بارگزاری:بارگذاری "
        "بگزار:بگذار نگزار:نگذار گزاشت:گذاشت گزشت:گذشت بزار:بذار نزار:نذار نزاشت:نذاشت "
        "می\u200cزار:می\u200cذار میزاشت:می\u200cذاشت می\u200cزاشت:می\u200cذاشت "
        "اطاق:اتاق اطریش:اتریش طهران:تهران افلاتون:افلاطون باتن:باطن اساسیه:اثاثیه طبعیت:تبعیت "
        "هیون:حیون هواس:حواس هالت:حالت هاوی:حاوی راهت:راحت وهشت:وحشت هوله:حوله "
        "هیدر:حیدر مسرف:مصرف وراست:وراثت"
    ).split()
)


def find_misspellings(frequency: Mapping[str, float], attested: Container[str]) -> dict[str, str]:
    """Map each misspelt word to its correct spelling.

    Args:
        frequency: The frequency of every word in the corpus.
        attested: The words that occur several times in reliably spelt sources.
    """
    homophones = defaultdict(list)
    for word in frequency:
        homophones[word.translate(_MERGE_HOMOPHONES)].append(word)
    corrections = {}
    for words in (words for words in homophones.values() if len(words) > 1):
        for word in words:
            most_frequent = max(words, key=frequency.__getitem__)
            if (corrected := _correct_known_misspelling(word, attested)) in words:
                corrections[word] = corrected
            elif word not in attested and frequency[most_frequent] > _MIN_FREQUENCY_RATIO * frequency[word]:
                corrections[word] = (
                    word if word.startswith(tuple(_KNOWN_MISSPELLINGS.values())) else most_frequent
                )
    return {wrong: corrections.get(right, right) for wrong, right in corrections.items() if wrong != right}


def _correct_known_misspelling(word: str, attested: Container[str]) -> str:
    """Return `word` with a known misspelling corrected, or an empty string if it has none."""
    fixes = (
        (word.startswith(wrong), word.replace(wrong, right))
        for wrong, right in _KNOWN_MISSPELLINGS.items()
        if wrong in word
    )
    return next((fixed for at_start, fixed in fixes if at_start or fixed in attested), "")
