// The user's edits to the open transcript.

import * as boundaries from "../text/boundaries.js";
import { getRecognizedText, getWords, joinWords, normalizeText } from "../text/corrections.js";
import { getParts, listSources, toEditFields } from "../text/sentences.js";
import { isPartialSentence } from "./activity.js";
import { commitEdit } from "./history.js";
import { getOpenEntry, getOpenRecords, getOpenSentences } from "./store.js";

/** Set the text of some sentences, given as {index: text}. */
export function setTexts(texts) {
  updateSentences(Object.keys(texts).map(Number), (sentence, index) => {
    const text = normalizeText(texts[index]);
    return { typed: text === joinWords(sentence.words) ? undefined : text };
  });
}

/** Return whether the sentence's text differs from the recognizer's. */
export function canRestoreText(sentence) {
  const recognizedText = getRecognizedText(sentence);
  return Boolean(recognizedText) && recognizedText !== joinWords(getWords(sentence));
}

export function restoreText(index) {
  updateSentences([index], ({ words, recognizedWords }) => ({
    words: recognizedWords ?? words,
    recognizedWords: undefined,
    typed: undefined,
  }));
}

/** Replace a word by `text`, keeping the word's trailing punctuation. */
export function replaceWord({ index, position }, text) {
  const texts = getWords(getOpenSentences()[index]).map((word) => word.text);
  const [punctuation] = texts[position].match(/[.،؟!؛:]*$/);
  texts[position] = text.endsWith(punctuation) ? text : text + punctuation;
  setTexts({ [index]: texts.join(" ") });
}

/** Mark a low-confidence word as correct. */
export function confirmWord({ index, position }) {
  updateSentences([index], (sentence) => ({
    checked: [...(sentence.checked ?? []), getWords(sentence)[position].start],
  }));
}

/** Assign the sentences at `indices` to `speaker` and, if `name` is given, rename that speaker. */
export function setSpeaker(indices, speaker, name) {
  const speakerNames = { ...getOpenEntry().speakerNames, [speaker]: name };
  if (!name) delete speakerNames[speaker];
  updateSentences(indices, () => ({ speaker }), name === undefined ? undefined : { speakerNames });
}

/** Split a sentence before the word at `position`. Return the index of the second half, or undefined. */
export function splitSentence({ index, position }) {
  const sentences = getOpenSentences();
  if (!position || !sentences[index] || position >= getWords(sentences[index]).length) return undefined;
  const replacements = boundaries.splitSentence(sentences, getOpenEntry().duration, { index, position });
  return replaceSentences(replacements) ? getOpenSentences().indexOf(replacements[index][1]) : undefined;
}

/**
 * Join a sentence with the next (`step` 1) or previous (-1) one. Return the {index, position} of the first word
 * after the removed boundary, or undefined if there is nothing to join.
 */
export function joinSentences(index, step) {
  if (!canJoinSentences(index, step)) return undefined;
  const sentences = getOpenSentences();
  const adjacentIndex = boundaries.findAdjacentIndex(sentences, index, step);
  const [firstIndex, secondIndex] = step > 0 ? [index, adjacentIndex] : [adjacentIndex, index];
  replaceSentences(boundaries.joinSentences(sentences, getOpenEntry().duration, firstIndex, secondIndex));
  return { index: firstIndex, position: getWords(sentences[firstIndex]).length };
}

export function canJoinSentences(index, step) {
  const sentences = getOpenSentences();
  const isJoinable = (i) => Boolean(sentences[i] && getWords(sentences[i]).length) && !isPartialSentence(i);
  return isJoinable(index) && isJoinable(boundaries.findAdjacentIndex(sentences, index, step));
}

/** Move the "start" or "end" `edge` of a sentence's cue to `seconds`. */
export function moveCueEdge(index, edge, seconds) {
  replaceSentences(boundaries.moveCueEdge(getOpenSentences(), getOpenEntry().duration, index, edge, seconds));
}

export const resetCue = (index) =>
  updateSentences([index], () => ({ cueStart: undefined, cueEnd: undefined }));

function updateSentences(indices, getFields, entryFields) {
  const sentences = getOpenSentences();
  const replacements = indices
    .filter((index) => sentences[index])
    .map((index) => [index, [{ ...sentences[index], ...getFields(sentences[index], index) }]]);
  replaceSentences(Object.fromEntries(replacements), entryFields);
}

/**
 * Apply {index: sentences} as one undo step, and return whether anything changed. A partial sentence is skipped,
 * since the recognizer will replace its words.
 */
function replaceSentences(replacements, entryFields) {
  const records = getOpenRecords();
  const partsByRecord = new Map();
  for (const [index, sentences] of Object.entries(replacements)) {
    if (isPartialSentence(Number(index))) continue;
    const { recordIndex, partIndex } = listSources(records)[index];
    if (!partsByRecord.has(recordIndex)) partsByRecord.set(recordIndex, [...getParts(records[recordIndex])]);
    partsByRecord.get(recordIndex)[partIndex] = sentences;
  }
  const edits = Array.from(partsByRecord, ([recordIndex, parts]) => ({
    recordIndex,
    after: toEditFields(records[recordIndex], parts.flat()),
  }));
  return commitEdit(entryFields ? [...edits, { after: entryFields }] : edits);
}
