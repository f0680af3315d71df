// Find and replace that ignores half spaces, diacritics, Arabic letter forms and the kind of digits.

import { getText } from "./corrections.js";

const DIGITS = [..."0123456789"].map((digit, index) => digit + "۰۱۲۳۴۵۶۷۸۹"[index] + "٠١٢٣٤٥٦٧٨٩"[index]);
const EQUIVALENT_SYMBOLS = ["؟?", "،,", ...DIGITS];
const EQUIVALENT_LETTERS = ["یيى", "کك", "هھ"];
const SIMILAR_LETTERS = ["یيىئ", "کك", "هةۀھ", "اآأإٱ", "وؤ"];
// By query length. A short query is usually a letter to replace, so «ي» must not match the «ئ» of «رئیس».
const CHARACTER_GROUPS = [[], [], EQUIVALENT_LETTERS, SIMILAR_LETTERS];

const MARKS = "\\u064b-\\u065f\\u0670\\u0640\\u200d-\\u200f"; // diacritics, tatweel and direction marks
const HALF_SPACE = "\u200c";
const WORD_CHARACTER = `[\\p{L}\\p{N}${MARKS}${HALF_SPACE}]`;
const [WORD_START, WORD_END] = [`(?<!${WORD_CHARACTER})`, `(?!${WORD_CHARACTER})`];
const LETTER_GAP = `[${MARKS}${HALF_SPACE}]*`;
const WORD_GAP = `${LETTER_GAP}(?:\\p{P}{0,3} \\p{P}{0,3}|[،,])?${LETTER_GAP}`;

// Affixes that people write attached, after a half space, or after a space.
const PREFIX = /^(?:(?:بر|در)?ن?م[یيى]|ب[یيى])(?=.)/u;
const SUFFIX =
  /(?<=..)(?:ها(?:[یي]{1,2}|[یي]?[متش](?:[او]ن)?)?|تر(?:[یي]ن?)?|(?<=ه)ا(?:م|[یي][مد]?|ند|ش|ت))$/u;

/** Return whether `query` has a space at either end, which users type to mean a whole word. */
export const hasOuterSpace = (query) => /^\s+\S|\S\s+$/.test(query);

/** Return every match as {index, start, end}: its sentence's index and its offsets in that sentence's text. */
export function findMatches(sentences, query, wholeWords) {
  const pattern = buildPattern(query, wholeWords);
  if (!pattern) return [];
  return sentences.flatMap((sentence, index) =>
    Array.from(getText(sentence).matchAll(pattern), (match) => ({
      index,
      start: match.index,
      end: match.index + match[0].length,
    })),
  );
}

/** Replace `matches` of `query`. Return the new `texts` as {index: text}, and the `count` of changed matches. */
export function replaceMatches(sentences, matches, query, replacement) {
  // A space at the end of the query only marks a word boundary, so it is not part of the match.
  if (/^\s/.test(query)) replacement = replacement.trimStart();
  if (/\s$/.test(query)) replacement = replacement.trimEnd();
  const texts = {};
  let count = 0;
  for (const { index, start, end } of [...matches].reverse()) {
    const text = texts[index] ?? getText(sentences[index]);
    const inserted = restoreIgnoredCharacters(replacement, text.slice(start, end), query.trim());
    texts[index] = concatenate(text.slice(0, start), inserted, text.slice(end));
    if (texts[index] !== text) count++;
  }
  return { texts, count };
}

/** Add to `replacement` the punctuation and final diacritics that `matchedText` has and `query` lacks. */
function restoreIgnoredCharacters(replacement, matchedText, query) {
  const [words, matchedWords] = [replacement.split(" "), matchedText.split(" ")];
  if (words.length === matchedWords.length && !/\p{P}/u.test(query + replacement)) {
    const addPunctuation = (word, index) =>
      matchedWords[index].match(/^\p{P}*/u)[0] + word + matchedWords[index].match(/\p{P}*$/u)[0];
    replacement = words.map(addPunctuation).join(" ");
  }
  const lastLetter = new RegExp(`${buildCharacterPattern([...query].at(-1), EQUIVALENT_LETTERS)}$`, "u");
  const [finalMarks] = matchedText.match(new RegExp(`[${MARKS}]*$`, "u"));
  return /\p{L}$/u.test(query) && lastLetter.test(replacement) ? replacement + finalMarks : replacement;
}

/** A half space at either end of `inserted` attaches it to the adjacent word, or is dropped if there is none. */
function concatenate(before, inserted, after) {
  if (inserted.startsWith(HALF_SPACE)) {
    const attached = before.replace(/[ \u200c]$/, "");
    if (/[\p{L}\p{M}\p{N}]$/u.test(attached)) before = attached;
    else inserted = inserted.slice(1);
  }
  if (inserted.endsWith(HALF_SPACE)) {
    const attached = after.replace(/^[ \u200c]/, "");
    if (/^\p{L}/u.test(attached)) after = attached;
    else inserted = inserted.slice(0, -1);
  }
  // Deleting a word leaves no space before its punctuation.
  return (!inserted && /^[.،؛:؟!]+(?: |$)/.test(after) ? before.trimEnd() : before) + inserted + after;
}

function buildPattern(query, wholeWords) {
  const text = query.normalize("NFKC").replace(new RegExp(`[${MARKS}]`, "gu"), "");
  const words = text.split(/[\s\u200c]+/).filter(Boolean);
  // A query of only diacritics or half spaces matches literally.
  if (!words.length)
    return query.trim() ? new RegExp(Array.from(query, escapeCharacter).join(""), "gu") : null;
  const groups = CHARACTER_GROUPS[Math.min(words.join("").length, CHARACTER_GROUPS.length - 1)];
  const body = words.map((word) => buildWordPattern(word, groups)).join(WORD_GAP);
  const getEdge = (character, boundary) =>
    character === HALF_SPACE ? HALF_SPACE : wholeWords || /\s/.test(character) ? boundary : "";
  return new RegExp(
    `${getEdge(text[0], WORD_START)}${body}[${MARKS}]*${getEdge(text.at(-1), WORD_END)}`,
    "giu",
  );
}

/** Half spaces may occur between any letters of `word`, but a space only after a prefix or before a suffix. */
function buildWordPattern(word, groups) {
  const buildLetters = (letters) =>
    Array.from(letters, (letter) => buildCharacterPattern(letter, groups)).join(LETTER_GAP);
  const prefix = word.match(PREFIX)?.[0] ?? "";
  const suffix = word.slice(prefix.length).match(SUFFIX)?.[0] ?? "";
  let pattern = buildLetters(word.slice(prefix.length, word.length - suffix.length));
  if (prefix)
    pattern = `(?:${WORD_START}${buildLetters(prefix)}${LETTER_GAP} |${buildLetters(prefix)})${LETTER_GAP}${pattern}`;
  if (suffix) pattern += `${LETTER_GAP}(?: ${buildLetters(suffix)}${WORD_END}|${buildLetters(suffix)})`;
  return pattern;
}

function buildCharacterPattern(character, groups) {
  const group = [...groups, ...EQUIVALENT_SYMBOLS].find((characters) => characters.includes(character));
  return group ? `[${group}]` : escapeCharacter(character);
}

const escapeCharacter = (character) => `\\u{${character.codePointAt(0).toString(16)}}`;
