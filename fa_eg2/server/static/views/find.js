// The find and replace bar.

import { formatNumber, translate } from "../i18n/localize.js";
import { setTexts } from "../state/edits.js";
import { flushState, getOpenSentences, state, updateState } from "../state/store.js";
import { getWordOffsets, getWords } from "../text/corrections.js";
import { toMarkedOffset } from "../text/direction.js";
import { findMatches, hasOuterSpace, replaceMatches } from "../text/search.js";
import { $, createElement, drawOnChange, setEnabled, setText } from "./dom.js";
import { getWordNode } from "./transcript.js";

// `state.search.from` is a text location, {index, start}. The current match is the first at or after it.
let matches = [];
let highlights = new Map(); // word element → the [start, end] ranges that are marked in it
let hasChosenWholeWords = false; // until then, the checkbox follows the query

const isAtOrAfter = (match, from) => (match.index - from.index || match.start - from.start) >= 0;
const getCurrentMatchIndex = () =>
  Math.max(
    matches.findIndex((match) => isAtOrAfter(match, state.search.from)),
    0,
  );

export function openFind() {
  runSearch();
  $("query").select();
  $("query").focus();
}

export function closeFind() {
  hasChosenWholeWords &&= $("whole-words").checked;
  updateState({ search: null });
  $("text").focus({ preventScroll: true });
}

/** Search for the query, and put the cursor on the current match. */
function runSearch(from = state.search?.from ?? { index: 0, start: 0 }, replacedCount) {
  updateState({
    search: { query: $("query").value, wholeWords: $("whole-words").checked, from, replacedCount },
    showsAlternatives: false,
  });
  flushState();
  const match = matches[getCurrentMatchIndex()];
  if (match)
    updateState({
      cursor: { index: match.index, position: getMatchedWords(match)[0]?.position ?? 0, reveal: true },
    });
}

const stepMatch = (direction) =>
  matches.length && runSearch(matches.at((getCurrentMatchIndex() + direction) % matches.length));

function applyReplacement(selectedMatches) {
  const [replacement, last] = [$("replacement").value, selectedMatches.at(-1)];
  const { texts, count } = replaceMatches(
    getOpenSentences(),
    selectedMatches,
    state.search.query,
    replacement,
  );
  updateState({ editing: null }); // so that this is an undo step of its own, outside the editor's session
  setTexts(texts);
  const from = { index: last.index, start: last.start + replacement.trim().length };
  runSearch(from, selectedMatches === matches ? count : undefined);
}

$("query").oninput = () => {
  if (!hasChosenWholeWords) $("whole-words").checked = hasOuterSpace($("query").value);
  runSearch({ index: 0, start: 0 });
};
$("whole-words").onchange = () => {
  hasChosenWholeWords = true;
  runSearch({ index: 0, start: 0 });
};
$("query").onkeydown = (event) => void (event.key === "Enter" && stepMatch(event.shiftKey ? -1 : 1));
$("replacement").onkeydown = (event) => void (event.key === "Enter" && $("replace").click());
$("next-match").onclick = () => stepMatch(1);
$("previous-match").onclick = () => stepMatch(-1);
$("replace").onclick = () => applyReplacement([matches[getCurrentMatchIndex()]]);
$("replace-all").onclick = () => applyReplacement(matches);
$("close-find").onclick = closeFind;

/** Return the words that a match overlaps, as {position, range}, where `range` is the overlap's offsets in the word. */
function getMatchedWords({ index, start, end }) {
  const sentence = getOpenSentences()[index];
  const words = getWords(sentence);
  return getWordOffsets(sentence).flatMap((offset, position) => {
    const range = [Math.max(start - offset, 0), Math.min(end - offset, words[position].text.length)];
    return range[0] < range[1] ? [{ position, range }] : [];
  });
}

/** Wrap `ranges` of a word's text in `mark` elements, replacing any earlier ones. */
function markRanges(node, ranges) {
  const text = node.textContent;
  const offsets = [0, ...ranges.flat().map((offset) => toMarkedOffset(text, offset))];
  const children = offsets.map((offset, index) => {
    const textContent = text.slice(offset, offsets[index + 1]);
    return index % 2 ? createElement("mark", { className: "match", textContent }) : textContent;
  });
  node.replaceChildren(...children.filter(Boolean));
}

const drawMatches = drawOnChange(
  () => [getOpenSentences(), state.search?.query ?? "", state.search?.wholeWords],
  (sentences, query, wholeWords) => {
    matches = findMatches(sentences, query, wholeWords);
    const previousHighlights = highlights;
    highlights = new Map();
    for (const match of matches) {
      for (const { position, range } of getMatchedWords(match)) {
        const node = getWordNode({ index: match.index, position });
        highlights.set(node, [...(highlights.get(node) ?? []), range]);
      }
    }
    for (const node of previousHighlights.keys()) if (!highlights.has(node)) markRanges(node, []);
    for (const [node, ranges] of highlights)
      if (String(ranges) !== String(previousHighlights.get(node))) markRanges(node, ranges);
  },
);

function describeMatches({ query, replacedCount }) {
  if (replacedCount !== undefined) return translate("replacedCount", { count: replacedCount });
  if (!matches.length) return query && translate("noMatch");
  return translate("matchCount", { current: getCurrentMatchIndex() + 1, count: matches.length });
}

export function draw() {
  $("find").hidden = !state.search;
  drawMatches();
  if (!state.search) return;
  const count = matches.length;
  setText($("match-count"), describeMatches(state.search));
  setText($("replace-count"), count ? formatNumber(count) : "");
  for (const id of ["next-match", "previous-match", "replace", "replace-all"]) setEnabled($(id), count);
}
