// Timestamps for every word of a corrected transcript, so that inserted words can be played and subtitled.

import { countCharacters, distributeTimes, getWords } from "./corrections.js";

// Thresholds for the time given to inserted words.
const SPOKEN_SECONDS_PER_CHARACTER = 0.07; // the target, where a pause is long enough
const READABLE_SECONDS_PER_CHARACTER = 0.05; // below this, they take time from the rest of their sentence
const MIN_SECONDS_PER_CHARACTER = 0.03; // below this, also from neighbouring sentences
const TOLERANCE_SECONDS = 0.3; // allowed shortfall, so that one inserted word moves no other

const cache = new WeakMap();
const spanCache = new WeakMap();

/** Return all words, each with its sentence's `index` and its `position` in that sentence. */
export function buildTimeline(sentences, duration = Infinity) {
  if (cache.has(sentences)) return cache.get(sentences);
  const words = sentences.flatMap((sentence, index) =>
    getWords(sentence).map((word, position) => ({ ...word, index, position })),
  );
  for (let first = 0; first < words.length; first++) {
    if (words[first].typed) first = allocateTime(words, first, duration) - 1;
  }
  // Two speakers' sentences may overlap, but sentences must start in order, and so must the words of each.
  let sentenceStart = 0;
  words.forEach((word, wordIndex) => {
    word.start = Math.max(word.start, word.position ? words[wordIndex - 1].start : sentenceStart);
    word.end = Math.max(word.end, word.start);
    if (!word.position) sentenceStart = word.start;
  });
  cache.set(sentences, words);
  return words;
}

/** Return the words of `buildTimeline`, grouped by sentence. */
export function getTimedSentences(sentences, duration) {
  const timedSentences = sentences.map(() => []);
  for (const word of buildTimeline(sentences, duration)) timedSentences[word.index].push(word);
  return timedSentences;
}

/** Return each sentence's cue as {start, end}, with the user's adjustments, or undefined if it has no words. */
export function getCueSpans(sentences, duration) {
  if (spanCache.has(sentences)) return spanCache.get(sentences);
  let start = 0;
  const spans = getTimedSentences(sentences, duration).map((words, index) => {
    if (!words.length) return undefined;
    const { cueStart = words[0].start, cueEnd = words.at(-1).end } = sentences[index];
    start = Math.max(cueStart, start); // cues must start in order
    return { start, end: Math.max(cueEnd, start) };
  });
  spanCache.set(sentences, spans);
  return spans;
}

/** Return the last word that starts at or before `seconds`. */
export function findWordAt(words, seconds) {
  let [low, high] = [0, words.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (words[middle].start <= seconds) low = middle + 1;
    else high = middle;
  }
  return words[low - 1];
}

/** Extend the run of typed words at `from` into adjacent pauses and words. Return the index after it. */
function allocateTime(words, from, duration) {
  const { index } = words[from];
  let to = from;
  while (words[to]?.typed && words[to].index === index) to++;
  let characterCount = countCharacters(words.slice(from, to));
  if (words[to - 1].end - words[from].start >= characterCount * READABLE_SECONDS_PER_CHARACTER) return to;

  const getEarliestStart = () => Math.min(words[from - 1]?.end ?? 0, words[from].start);
  const getLatestEnd = () => Math.max(words[to]?.start ?? duration, words[to - 1].end, getEarliestStart());
  const widenRange = (secondsPerCharacter, canInclude) => {
    while (getLatestEnd() - getEarliestStart() + TOLERANCE_SECONDS < characterCount * secondsPerCharacter) {
      const previousCount = characterCount;
      if (canInclude(words[to])) characterCount += countCharacters([words[to++]]);
      if (canInclude(words[from - 1])) characterCount += countCharacters([words[--from]]);
      if (characterCount === previousCount) return;
    }
  };
  widenRange(READABLE_SECONDS_PER_CHARACTER, (word) => word?.index === index);
  widenRange(MIN_SECONDS_PER_CHARACTER, Boolean);

  const targetSeconds = characterCount * SPOKEN_SECONDS_PER_CHARACTER;
  const start = Math.max(getEarliestStart(), Math.min(words[from].start, getLatestEnd() - targetSeconds));
  const end = Math.min(getLatestEnd(), Math.max(words[to - 1].end, start + targetSeconds));
  distributeTimes(words.slice(from, to), start, end).forEach(
    (word, wordIndex) => (words[from + wordIndex] = word),
  );
  return to;
}
