"""The cost of breaking a subtitle between two words."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from fa_eg2.formats.breaking import word_classes as classes
from fa_eg2.formats.breaking.statistics import load_statistics
from fa_eg2.transcript_data import Word

# Costs by the kind of boundary.
SENTENCE, CLAUSE, PHRASE, WEAK_PHRASE, COORDINATION = 0.0, 2.0, 4.5, 8.0, 11.0
INSIDE_PHRASE, INSIDE_COMPOUND, FORBIDDEN = 16.0, 40.0, 100.0
_CLAUSE_EDGE_COST = 3.0

_SENTENCE_END = re.compile(r"[.!?؟…\]][»\")\]]*$")
_CLAUSE_END = re.compile(r"[،؛,;:–—][»\")\]]*$")
_WRITTEN_EZAFE = re.compile("(\u0650|\u0654|ۀ|ه\u200cی|های)$")
_QUANTIFIER_SUFFIX = re.compile("(ترین|[مل]ین)$")
_INFINITIVE = re.compile("(?!ن?می).+[دت]ن")
_OPENING_BRACKETS, _CLOSING_BRACKETS = "«([", "»)]"
_MAX_BRACKETED_WORDS = 5  # a longer quotation breaks like any other text
_UNKNOWN_LOG_ODDS = (-0.7, 0.0)  # rare words are mostly names and adjectives
_MIN_PAUSE_SECONDS = 0.1


@dataclass(frozen=True, slots=True)
class _Token:
    text: str
    key: str
    is_verb: bool
    is_number: bool


def compute_break_costs(words: Sequence[Word]) -> list[float]:
    """The cost of a break before each word. That of the first word is 0."""
    padding = _analyze_word("")
    tokens = [padding, *(_analyze_word(word.text) for word in words), padding]
    text_costs = [
        SENTENCE,
        *(_compute_text_cost(*tokens[index - 1 : index + 3]) for index in range(1, len(words))),
    ]
    costs = [0.0]
    for index in range(1, len(words)):
        cost = text_costs[index]
        if cost > CLAUSE:
            # Avoid separating the first word of a clause, or its last two, from the rest of it.
            has_conjunction = tokens[index - 1].key in classes.COORDINATORS | classes.SUBORDINATORS
            cost += _CLAUSE_EDGE_COST * (index > 1 and text_costs[index - 1 - has_conjunction] <= CLAUSE)
            cost += _CLAUSE_EDGE_COST * (min(text_costs[index + 1 : index + 3], default=PHRASE) <= CLAUSE)
        pause = words[index].start - words[index - 1].end
        if cost < INSIDE_COMPOUND and pause > _MIN_PAUSE_SECONDS:
            cost *= max(0.5, 1 - pause)
        costs.append(cost)
    for index in _find_bracketed_boundaries(words):
        costs[index] += WEAK_PHRASE
    return costs


def _find_bracketed_boundaries(words: Sequence[Word]) -> Iterator[int]:
    """Yield the index of each word that continues a short quotation or parenthesis."""
    bracket_index = None
    for index, word in enumerate(words):
        if any(bracket in word.text for bracket in _OPENING_BRACKETS):
            bracket_index = index
        if bracket_index is not None and any(bracket in word.text for bracket in _CLOSING_BRACKETS):
            if index - bracket_index < _MAX_BRACKETED_WORDS:
                yield from range(bracket_index + 1, index + 1)
            bracket_index = None


@lru_cache(maxsize=50_000)
def _analyze_word(text: str) -> _Token:
    key, verbs = classes.normalize_token(text), load_statistics().verbs
    is_participle = key.endswith("ه") and key[:-1] in verbs and key[-2] in "دت"
    is_verb = key in verbs or is_participle or text.startswith(("می\u200c", "نمی\u200c"))
    is_verb = is_verb or bool(classes.LIGHT_VERB.fullmatch(key))
    return _Token(text, key, is_verb, key in classes.NUMBER_WORDS or key.isdecimal())


def _compute_text_cost(previous: _Token, left: _Token, right: _Token, following: _Token) -> float:
    """The cost of a break between `left` and `right`, from the text alone."""
    if not right.key and right.text[:1] not in _OPENING_BRACKETS + "-–—":  # detached punctuation
        return FORBIDDEN
    if right.key in classes.OBJECT_MARKERS and following.key != "به":
        return FORBIDDEN
    if _SENTENCE_END.search(left.text):
        return SENTENCE
    if _CLAUSE_END.search(left.text):
        is_verb_stranded = right.is_verb and _SENTENCE_END.search(right.text)
        return WEAK_PHRASE if is_verb_stranded else CLAUSE / 2
    if (
        not left.key
        or left.key in classes.PREPOSITIONS
        or _is_inside_number(previous, left, right, following)
    ):
        return FORBIDDEN
    if _is_inside_compound(previous, left, right, following):
        return INSIDE_COMPOUND
    if left.key in classes.COORDINATORS or left.key in classes.SUBORDINATORS:
        return (2 if left.key in classes.COORDINATORS else 1.25) * INSIDE_PHRASE
    if previous.key in classes.COORDINATORS and left.key in ("هم", "نیز", "همچنین", "سپس"):
        return 1.25 * INSIDE_PHRASE
    if right.key in classes.COORDINATORS:
        return CLAUSE if left.is_verb else COORDINATION
    if right.key in classes.SUBORDINATORS:
        return CLAUSE if left.is_verb or right.key != "که" else PHRASE
    if right.key in classes.PREPOSITIONS:
        is_comparison = right.key == "از" and left.key.endswith("تر")
        return INSIDE_PHRASE if is_comparison else CLAUSE if left.is_verb else PHRASE
    return _compute_content_cost(previous, left, right, following)


def _is_inside_number(previous: _Token, left: _Token, right: _Token, following: _Token) -> bool:
    if left.key == "و":
        return right.is_number and (previous.is_number or (right.key == "نیم" and not previous.is_verb))
    if right.key == "و":
        return following.is_number and (left.is_number or (following.key == "نیم" and not left.is_verb))
    return left.is_number and right.is_number


def _is_inside_compound(previous: _Token, left: _Token, right: _Token, following: _Token) -> bool:
    """Whether the boundary is inside a name or a compound, before a clitic, or after a quantifier."""
    if left.key in classes.TITLES or left.key in classes.PREFIXES:
        return True
    if right.key in classes.ENCLITICS and not (right.key == "هم" and left.key in classes.COORDINATORS):
        return True
    if _WRITTEN_EZAFE.search(left.text) or f"{left.key} {right.key}" in classes.PREPOSITION_HEADS:
        return True
    if right.key == "که" and left.key in classes.CONJUNCTION_HEADS:
        return True
    if right.key == "و":
        return following.key == "ربع" or f"{left.key} و {following.key}" in load_statistics().collocations
    if left.key == "و":
        return right.key == "ربع" or f"{previous.key} و {right.key}" in load_statistics().collocations
    if right.key == "تا" and left.is_number:  # a range or a counter word
        return True
    if right.key in classes.PREPOSITIONS or right.key in classes.SUBORDINATORS or right.key == "یا":
        return False
    if left.is_number or (left.key in classes.DETERMINERS and left.key not in classes.PRONOUNS):
        return True
    if right.is_number and (left.key in classes.MONTHS or left.key in ("سال", "ساعت", "شماره")):
        return True
    if classes.AUXILIARY_VERB.fullmatch(left.key):
        return right.is_verb
    if _is_light_verb(right, following):
        return not (left.key in classes.OBJECT_MARKERS or left.key in classes.SUBORDINATORS)
    return f"{left.key} {right.key}" in load_statistics().collocations


def _is_light_verb(token: _Token, following: _Token) -> bool:
    """Whether a light verb starts at `token`, in any tense: «کرد», «خواهد کرد»."""
    verb = following if classes.AUXILIARY_VERB.fullmatch(token.key) else token
    return bool(classes.LIGHT_VERB.fullmatch(verb.key))


def _compute_content_cost(previous: _Token, left: _Token, right: _Token, following: _Token) -> float:
    """The cost of a boundary that no function word marks. It may be an unwritten ezafe."""
    if left.key in classes.OBJECT_MARKERS or left.key in ("هم", "نیز"):
        return WEAK_PHRASE if right.is_verb else PHRASE
    if right.is_verb or classes.AUXILIARY_VERB.fullmatch(left.key):
        return INSIDE_PHRASE
    if left.is_verb:  # an infinitive takes an ezafe
        return 1.5 * INSIDE_PHRASE if _INFINITIVE.fullmatch(left.key) else PHRASE
    if left.key in classes.PRONOUNS and right.key in classes.DETERMINERS:  # so «آن» is no determiner here
        return WEAK_PHRASE
    if left.key in classes.ADVERBS or right.text.startswith(tuple(_OPENING_BRACKETS)):
        return WEAK_PHRASE
    is_complex_preposition = left.key in classes.RELATIONAL_NOUNS and previous.key not in classes.DETERMINERS
    is_determiner = left.key in classes.DETERMINERS or _QUANTIFIER_SUFFIX.search(left.key)
    if is_complex_preposition or is_determiner or right.key in classes.PRONOUNS:
        return 1.5 * INSIDE_PHRASE
    log_odds = load_statistics().log_odds
    evidence = log_odds.get(left.key, _UNKNOWN_LOG_ODDS)[1] + log_odds.get(right.key, _UNKNOWN_LOG_ODDS)[0]
    # A pronoun ends its phrase, and an adverb or the non-verbal part of a compound verb starts one.
    evidence += 2 * (left.key in classes.PRONOUNS) + 2 * (right.key in classes.ADVERBS)
    evidence += 2 * bool(classes.LIGHT_VERB.fullmatch(following.key))
    evidence -= 2 * (right.key in classes.INTENSIFIERS)  # it modifies an adjective, which may follow an ezafe
    return min(max(1.25 * INSIDE_PHRASE - 2.5 * evidence, COORDINATION), 2 * INSIDE_PHRASE)
