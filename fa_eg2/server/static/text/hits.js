// Hits of a search over all transcripts. A hit is {id, start, end, score}, with its times in seconds.

import { getWordOffsets, joinWords } from "./corrections.js";
import { findMatches, hasOuterSpace } from "./search.js";
import { listSentences } from "./sentences.js";
import { buildTimeline, getTimedSentences } from "./timeline.js";

const CONTEXT_WORD_COUNT = 5;

const hasOverlap = (first, second) => first.start < second.end && second.start < first.end;

/** Return the hits of `query` in the corrected text of `records`, without ids. */
export function findTextHits(records, duration, query) {
  const sentences = listSentences(records);
  const matches = findMatches(sentences, query, hasOuterSpace(query));
  const timedSentences = matches.length ? getTimedSentences(sentences, duration) : [];
  return matches.map(({ index, start, end }) => {
    const offsets = getWordOffsets(sentences[index]);
    const getWord = (offset) => timedSentences[index][offsets.findLastIndex((each) => each <= offset)];
    return { start: getWord(start).start, end: getWord(end - 1).end, score: 1 };
  });
}

/** Return all hits, best first, without the sound hits that overlap a text hit. */
export function mergeHits(textHits, soundHits) {
  const isNew = (hit) => !textHits.some((other) => other.id === hit.id && hasOverlap(hit, other));
  return [...textHits, ...soundHits.filter(isNew).sort((a, b) => b.score - a.score)];
}

/** Return the corrected text {before, text, after} around `hit`, and the `word` at which it starts, if any. */
export function getHitContext(records, duration, hit) {
  const words = buildTimeline(listSentences(records), duration);
  const getMidpoint = (word) => (word.start + word.end) / 2;
  const findIndexAfter = (isAfter) => {
    const index = words.findIndex(isAfter);
    return index < 0 ? words.length : index;
  };
  const first = findIndexAfter((word) => word.end > hit.start && getMidpoint(word) >= hit.start);
  const end = Math.max(
    findIndexAfter((word) => getMidpoint(word) > hit.end),
    words[first]?.start < hit.end ? first + 1 : first,
  );
  return {
    word: words[first] ?? words.at(-1),
    before: joinWords(words.slice(Math.max(first - CONTEXT_WORD_COUNT, 0), first)),
    text: joinWords(words.slice(first, end)),
    after: joinWords(words.slice(end, end + CONTEXT_WORD_COUNT)),
  };
}
