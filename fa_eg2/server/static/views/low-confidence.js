// Low-confidence words: navigating between them, and the popup with a word's alternatives.
// On a deleted sentence, the popup offers to restore its text.

import { formatNumber, translate } from "../i18n/localize.js";
import { isPartialSentence } from "../state/activity.js";
import { canRestoreText, confirmWord, replaceWord, restoreText } from "../state/edits.js";
import { getOpenSentences, state, updateState } from "../state/store.js";
import { getWords, isLowConfidence } from "../text/corrections.js";
import { addDirectionMarks } from "../text/direction.js";
import { $, createElement, drawOnChange, setText } from "./dom.js";
import { playWordInContext } from "./player.js";
import { getWordNode, isInView } from "./transcript.js";

const MARGIN_PIXELS = 4; // between the popup and its word, or the edge of the text

const getWord = ({ index, position }) =>
  getOpenSentences()[index] && getWords(getOpenSentences()[index])[position];

export function isLowConfidenceAt(location) {
  const word = getWord(location);
  return (
    Boolean(word) &&
    isLowConfidence(word, getOpenSentences()[location.index]) &&
    !isPartialSentence(location.index)
  );
}

function isRestorableAt({ index }) {
  const sentence = getOpenSentences()[index];
  return Boolean(sentence) && !getWords(sentence).length && canRestoreText(sentence);
}

export const hasAlternativesAt = (location) => isLowConfidenceAt(location) || isRestorableAt(location);

const listLowConfidenceLocations = () =>
  getOpenSentences().flatMap((sentence, index) =>
    getWords(sentence).flatMap((word, position) =>
      isLowConfidence(word, sentence) ? [{ index, position }] : [],
    ),
  );

/** Show a word's alternatives, and play it in context. */
export function showAlternatives(cursor) {
  updateState({ cursor, showsAlternatives: true, editing: null });
  playWordInContext(cursor);
}

/** Show the next (`step` 1) or previous (-1) low-confidence word, wrapping around at the end. */
export function goToLowConfidence(step) {
  const locations = step > 0 ? listLowConfidenceLocations() : listLowConfidenceLocations().reverse();
  const isBeyond = ({ index, position }) =>
    step * (index - state.cursor.index || position - state.cursor.position) > 0;
  const location = (state.cursor && locations.find(isBeyond)) ?? locations[0];
  if (!location) return;
  $("text").focus({ preventScroll: true });
  showAlternatives({ ...location, reveal: true });
}

/** Choose the current word's alternative number `choice`, counted from 1. With 0, confirm the word itself. */
export function chooseAlternative(choice) {
  const { cursor } = state;
  if (!state.showsAlternatives || !hasAlternativesAt(cursor) || choice > listAlternatives(cursor).length)
    return;
  if (isRestorableAt(cursor)) {
    if (choice) restoreText(cursor.index);
  } else if (choice) replaceWord(cursor, getWord(cursor).alternatives[choice - 1]);
  else confirmWord(cursor);
  updateState({ showsAlternatives: false });
}

/** Return the labels of the popup's buttons. */
function listAlternatives(location) {
  if (isRestorableAt(location)) return [translate("restoreSentence")];
  return (getWord(location).alternatives ?? []).map(
    (text) => addDirectionMarks(text) || translate("removeWord"),
  );
}

const drawCount = drawOnChange(
  () => [getOpenSentences(), state.language],
  (sentences) => {
    const count = sentences.reduce(
      (sum, sentence) => sum + getWords(sentence).filter((word) => isLowConfidence(word, sentence)).length,
      0,
    );
    $("next-low-confidence").hidden = !count;
    setText($("low-confidence-count"), formatNumber(count));
  },
);

const drawAlternatives = drawOnChange(
  () => [
    state.showsAlternatives && hasAlternativesAt(state.cursor) && getWordNode(state.cursor),
    state.language,
  ],
  (node) => {
    $("alternatives-popup").hidden = !node;
    if (!node) return;
    const buttons = listAlternatives(state.cursor).map((textContent, index) => {
      const button = createElement("button", { textContent, onclick: () => chooseAlternative(index + 1) });
      button.setAttribute("aria-keyshortcuts", index + 1);
      return button;
    });
    $("alternatives").replaceChildren(...buttons);
    $("confirm-word").hidden = isRestorableAt(state.cursor);
    positionPopup(node);
  },
);

/** Put the popup under `node`, or above it on the bottom lines, so that the text need not scroll. */
function positionPopup(node) {
  const [popup, text] = [$("alternatives-popup"), $("text")];
  popup.style.left = "0";
  const [word, viewport] = [node.getBoundingClientRect(), text.getBoundingClientRect()];
  const left = word.right - viewport.left - text.clientLeft - popup.offsetWidth;
  popup.style.left = `${Math.max(MARGIN_PIXELS, Math.min(left, text.clientWidth - popup.offsetWidth - MARGIN_PIXELS))}px`;
  const height = popup.offsetHeight + MARGIN_PIXELS;
  const isAbove = word.bottom + height > viewport.bottom && word.top - height >= viewport.top;
  const top = isAbove ? word.top - height : word.bottom + MARGIN_PIXELS;
  popup.style.top = `${top - viewport.top + text.scrollTop}px`;
  popup.scrollIntoView({ block: "nearest" });
}

// Blocks of paragraphs get their true heights only as they come into view, which moves the words after them.
new ResizeObserver(() => {
  const node = !$("alternatives-popup").hidden && getWordNode(state.cursor);
  if (node && isInView(node)) positionPopup(node);
}).observe($("paragraphs"));

export function draw() {
  drawCount();
  drawAlternatives();
}
