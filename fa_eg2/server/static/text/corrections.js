// Applying user corrections to a sentence's words. storage.js describes a sentence's fields.

const LOW_CONFIDENCE_THRESHOLD = 0.75; // words with a lower confidence are highlighted
const MAX_DIFF_CELLS = 4e6; // recognized × typed words; larger inputs are treated as a full replacement

export const joinWords = (words) => words.map((word) => word.text).join(" ");
export const getText = (sentence) => sentence.typed ?? joinWords(sentence.words);
export const getRecognizedText = (sentence) => joinWords(sentence.recognizedWords ?? sentence.words);

/** Normalize text for storage: one line, single spaces, no direction marks, no lone surrogates. */
export const normalizeText = (text) =>
  text
    .replace(/[\u200e\u200f\p{Cs}]/gu, "")
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim();

const cache = new WeakMap();

/**
 * Return the displayed words, whose texts joined by spaces equal `getText(sentence)`. Unchanged words keep their
 * times. New words are marked `typed` and share the time of the words that they replace (zero for an insertion).
 */
export function getWords(sentence) {
  if (sentence.typed === undefined) return sentence.words;
  if (!cache.has(sentence)) cache.set(sentence, applyCorrection(sentence));
  return cache.get(sentence);
}

/** Return whether `word` has a low confidence and the user has marked it as correct. */
export const isConfirmed = (word, sentence) =>
  word.confidence < LOW_CONFIDENCE_THRESHOLD && Boolean(sentence.checked?.includes(word.start));

export const isLowConfidence = (word, sentence) =>
  word.confidence < LOW_CONFIDENCE_THRESHOLD && !isConfirmed(word, sentence);

/** Return each word's character offset in the sentence's text. */
export function getWordOffsets(sentence) {
  let nextOffset = 0;
  return getWords(sentence).map(({ text }) => (nextOffset += text.length + 1) - text.length - 1);
}

export const roundToMilliseconds = (seconds) => Math.round(1000 * seconds) / 1000;

export const countCharacters = (words) => words.reduce((sum, word) => sum + word.text.length + 1, 0);

/** Divide `start`..`end` among `words` in proportion to their lengths, rounded to milliseconds. */
export function distributeTimes(words, start, end) {
  const total = countCharacters(words);
  const getTime = (offset) => roundToMilliseconds(start + ((end - start) * offset) / total);
  let characterCount = 0;
  return words.map((word) => ({
    ...word,
    start: getTime(characterCount),
    end: getTime((characterCount += word.text.length + 1)),
  }));
}

const splitWords = (text) => text.split(" ").filter(Boolean);

function applyCorrection(sentence) {
  const recognized = sentence.words.flatMap((word) => {
    const parts = splitWords(word.text); // a hotword can hold spaces
    return parts.length === 1
      ? word
      : distributeTimes(
          parts.map((text) => ({ text, confidence: word.confidence })),
          word.start,
          word.end,
        );
  });
  const typed = splitWords(sentence.typed).map((text) => ({ text, confidence: 1, typed: true }));
  const runs = [];
  let [nextRecognized, nextTyped] = [0, 0];
  for (const [i, j] of [...findCommonSubsequence(recognized, typed), [recognized.length, typed.length]]) {
    const isReplacement = i > nextRecognized;
    const start = isReplacement
      ? recognized[nextRecognized].start
      : (recognized[i - 1]?.end ?? recognized[0].start);
    runs.push(
      distributeTimes(typed.slice(nextTyped, j), start, isReplacement ? recognized[i - 1].end : start),
    );
    if (recognized[i]) runs.push({ ...recognized[i], text: typed[j].text });
    [nextRecognized, nextTyped] = [i + 1, j + 1];
  }
  return runs.flat();
}

/** Return the index pairs of a longest common subsequence of words, ignoring punctuation. */
function findCommonSubsequence(recognized, typed) {
  if (recognized.length * typed.length > MAX_DIFF_CELLS) return [];
  const [a, b] = [recognized, typed].map((words) => words.map((word) => word.text.replace(/\p{P}/gu, "")));
  const lengths = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      lengths[i][j] =
        a[i] === b[j] ? lengths[i + 1][j + 1] + 1 : Math.max(lengths[i + 1][j], lengths[i][j + 1]);
    }
  }
  const pairs = [];
  for (let i = 0, j = 0; i < a.length && j < b.length;) {
    if (a[i] === b[j]) pairs.push([i++, j++]);
    else if (lengths[i + 1][j] >= lengths[i][j + 1]) i++;
    else j++;
  }
  return pairs;
}
