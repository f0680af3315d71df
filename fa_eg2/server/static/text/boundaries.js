// Splitting and joining sentences, and moving their cue times.
//
// Each function returns replacements: {index: the sentences that replace the sentence at that index}.

import { getWords, isConfirmed, roundToMilliseconds } from "./corrections.js";
import { getCueSpans, getTimedSentences } from "./timeline.js";

const MIN_CUE_SECONDS = 0.2;

/** Split the sentence at `index` before the word at `position`, which must not be its first word. */
export function splitSentence(sentences, duration, { index, position }) {
  const timedSentences = getTimedSentences(sentences, duration);
  const sentence = freezeSentence(sentences[index], timedSentences[index]);
  const { words, recognizedWords } = sentence;
  const boundary = words[position].start;
  const isBeforeBoundary = (word) => (word.start + word.end) / 2 < boundary;
  const first = {
    ...sentence,
    words: words.slice(0, position),
    recognizedWords: recognizedWords?.filter(isBeforeBoundary),
    cueEnd: undefined,
  };
  const second = {
    ...sentence,
    words: words.slice(position),
    recognizedWords: recognizedWords?.filter((word) => !isBeforeBoundary(word)),
    // The server would group the half with the other speakers of a subtitle cue that has several.
    cueIndex:
      sentences.filter(({ cueIndex }) => cueIndex === sentence.cueIndex).length > 1
        ? undefined
        : sentence.cueIndex,
    cueStart: boundary, // prevents subtitle writers from merging two short halves
  };
  return { ...freezeNeighbours(sentences, timedSentences, index, index), [index]: [first, second] };
}

/** Join the sentences at `index` and `nextIndex`. Both must have words, and any between them must have none. */
export function joinSentences(sentences, duration, index, nextIndex) {
  const timedSentences = getTimedSentences(sentences, duration);
  const [first, second] = [index, nextIndex].map((i) => freezeSentence(sentences[i], timedSentences[i]));
  const deleted = sentences.slice(index + 1, nextIndex);
  const all = [first, ...deleted, second];
  const joined = {
    ...first,
    words: [...first.words, ...second.words],
    recognizedWords:
      deleted.length || first.recognizedWords || second.recognizedWords
        ? all.flatMap((sentence) => sentence.recognizedWords ?? sentence.words)
        : undefined,
    checked: (first.checked || second.checked) && [...(first.checked ?? []), ...(second.checked ?? [])],
    lines: undefined,
    cueEnd: second.cueEnd,
  };
  return {
    ...freezeNeighbours(sentences, timedSentences, index, nextIndex),
    ...Object.fromEntries(all.map((_, offset) => [index + offset, offset ? [] : [joined]])),
  };
}

/**
 * Move the "start" or "end" `edge` of a sentence's cue to `seconds`. The facing edge of the adjacent cue is
 * pushed along, and both cues keep at least MIN_CUE_SECONDS.
 */
export function moveCueEdge(sentences, duration, index, edge, seconds) {
  const spans = getCueSpans(sentences, duration);
  const isStart = edge === "start";
  const [field, facingField] = isStart ? ["cueStart", "cueEnd"] : ["cueEnd", "cueStart"];
  const adjacentIndex = findAdjacentIndex(sentences, index, isStart ? -1 : 1);
  const [span, adjacent] = [spans[index], spans[adjacentIndex]];
  const [min, max] = isStart
    ? [adjacent ? adjacent.start + MIN_CUE_SECONDS : 0, span.end - MIN_CUE_SECONDS]
    : [span.start + MIN_CUE_SECONDS, adjacent ? adjacent.end - MIN_CUE_SECONDS : (duration ?? Infinity)];
  // An edge that is already outside min..max may stay there.
  const time = roundToMilliseconds(
    Math.min(Math.max(seconds, Math.min(min, span[edge])), Math.max(max, span[edge])),
  );
  if (time === span[edge]) return {};
  const replacements = { [index]: [{ ...sentences[index], [field]: time }] };
  const overlaps = (edgeTime) => (isStart ? edgeTime < adjacent.end : edgeTime > adjacent.start);
  if (adjacent && overlaps(time) && !overlaps(span[edge]))
    replacements[adjacentIndex] = [{ ...sentences[adjacentIndex], [facingField]: time }];
  return replacements;
}

/** Return the index of the nearest sentence with words after (`step` 1) or before (-1) `index`, if any. */
export function findAdjacentIndex(sentences, index, step) {
  for (let other = index + step; sentences[other]; other += step)
    if (getWords(sentences[other]).length) return other;
  return undefined;
}

/**
 * Replace a sentence's `words` by its `timedWords`, so that their times no longer depend on the alignment of
 * typed text. The recognizer's words move to `recognizedWords`, and typed words are marked `corrected`.
 */
function freezeSentence(sentence, timedWords) {
  const displayedWords = getWords(sentence);
  const words = displayedWords.map(({ typed, ...word }, position) => ({
    ...word,
    ...(typed && { corrected: true }),
    start: timedWords[position].start,
    end: timedWords[position].end,
  }));
  return {
    ...sentence,
    words,
    typed: undefined,
    recognizedWords: sentence.recognizedWords ?? (sentence.typed === undefined ? undefined : sentence.words),
    checked:
      sentence.checked &&
      words
        .filter((_, position) => isConfirmed(displayedWords[position], sentence))
        .map((word) => word.start),
  };
}

/** Freeze the sentences around `firstIndex`..`lastIndex` whose words were moved to make time for an insertion. */
function freezeNeighbours(sentences, timedSentences, firstIndex, lastIndex) {
  const isMoved = (index) =>
    getWords(sentences[index]).some(({ start, end, typed }, position) => {
      const timedWord = timedSentences[index][position];
      return typed || start !== timedWord.start || end !== timedWord.end;
    });
  const replacements = {};
  for (const [startIndex, step] of [
    [firstIndex, -1],
    [lastIndex, 1],
  ]) {
    let index = findAdjacentIndex(sentences, startIndex, step);
    for (; index !== undefined && isMoved(index); index = findAdjacentIndex(sentences, index, step))
      replacements[index] = [freezeSentence(sentences[index], timedSentences[index])];
  }
  return replacements;
}
