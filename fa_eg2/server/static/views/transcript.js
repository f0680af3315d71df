// The transcript's text. Only changed sentences are redrawn, and the browser lays out only the visible
// blocks of paragraphs, so the cost of an edit does not grow with the transcript's length.

import { formatClock } from "../i18n/localize.js";
import { getActivity, isPartialSentence } from "../state/activity.js";
import { getOpenEntry, getOpenRecords, getOpenSentences, state } from "../state/store.js";
import { getWords, isLowConfidence } from "../text/corrections.js";
import { addDirectionMarks, addDirectionMarksToWords } from "../text/direction.js";
import { getSpeakerName, getSpeakers } from "../text/documents.js";
import { groupParagraphs } from "../text/paragraphs.js";
import { listSources } from "../text/sentences.js";
import {
  $,
  cloneTemplate,
  createElement,
  createKeyedList,
  drawOnChange,
  setChildren,
  setText,
} from "./dom.js";

const SPEAKER_COLOUR_COUNT = 6;
const RECORDS_PER_BLOCK = 32; // the browser checks each block's visibility in every frame, so they must be few
const AUTOSCROLL_MARGIN_PIXELS = 80;

// Nodes are keyed by record and part, which unlike sentence indices do not shift after a split or a join.
let nodesByKey = new Map();
let sentenceNodes = []; // by index; each has its `index`, its `key`, and the `sentence` that it shows
let speakers = []; // in order of appearance, which gives each its colour
let cursorNode;
let partialNode;

export const getSentenceNode = (index) => sentenceNodes[index];

/** Return a word's element. An empty sentence's placeholder counts as its word 0. */
export function getWordNode({ index, position }) {
  const words = sentenceNodes[index]?.firstChild;
  return words?.children.length ? words.children[position] : words;
}

/** Return the {index, position} of the word that contains `target`, or null. */
export function getLocation(target) {
  const words = target.closest(".words");
  if (!words) return null;
  const position = words.children.length ? [...words.children].indexOf(target.closest("span")) : 0;
  return position < 0 ? null : { index: words.parentNode.index, position };
}

export function isInView(node) {
  const [rect, viewport] = [node.getBoundingClientRect(), $("text").getBoundingClientRect()];
  return rect.bottom > viewport.top && rect.top < viewport.bottom;
}

/** Scroll `node` to the centre, unless it and the following line are already visible. */
export function revealNode(node) {
  const [rect, viewport] = [node.getBoundingClientRect(), $("text").getBoundingClientRect()];
  if (rect.top < viewport.top || rect.bottom + rect.height > viewport.bottom)
    node.scrollIntoView({ block: "center" });
}

function drawSentence({ sentence, recordIndex, partIndex }, index) {
  const key = `${recordIndex} ${partIndex}`;
  const node = nodesByKey.get(key) ?? createElement("div", { className: "sentence", key, recordIndex });
  if (node.sentence !== sentence) {
    if (node.firstChild) node.firstChild.replaceWith(createWordsNode(sentence));
    else node.append(createWordsNode(sentence));
  }
  return Object.assign(node, { index, sentence });
}

function createWordsNode(sentence) {
  const node = createElement("span", { className: "words" });
  const words = getWords(sentence);
  addDirectionMarksToWords(words.map((word) => word.text)).forEach((textContent, position) => {
    const [word, span] = [words[position], createElement("span", { textContent })];
    if (word.typed || word.corrected) span.className = "typed";
    else if (isLowConfidence(word, sentence)) span.className = "low-confidence";
    node.append(span, " ");
  });
  return node;
}

function drawParagraph(node, indices) {
  const { speaker, words } = getOpenSentences()[indices[0]];
  const name = getSpeakerName(getOpenEntry(), speaker) ?? "";
  const colour = speakers.indexOf(speaker) % SPEAKER_COLOUR_COUNT;
  const children = indices.map(getSentenceNode);
  const renderKey = [state.language, name, colour, words[0].start, children.map((child) => child.key)].join();
  node.indices = indices;
  if (renderKey === node.renderKey) return;
  node.renderKey = renderKey;
  node.dataset.colour = colour;
  node.querySelector(".speaker").hidden = !name;
  setText(node.querySelector("bdi"), addDirectionMarks(name));
  setText(node.querySelector(".time"), formatClock(words[0].start));
  setChildren(node.querySelector(".sentences"), children);
}

function createBlockNode() {
  const node = createElement("div", { className: "block" });
  node.draw = createKeyedList(
    node,
    (indices) => sentenceNodes[indices[0]].key,
    () => cloneTemplate("paragraph"),
    drawParagraph,
  );
  return node;
}

const drawBlocks = createKeyedList(
  $("paragraphs"),
  ([blockIndex]) => blockIndex,
  createBlockNode,
  (node, [, groups]) => node.draw(groups),
);

function drawParagraphs(groups) {
  const blocks = [];
  let blockIndex = 0;
  for (const indices of groups) {
    blockIndex = Math.max(blockIndex, Math.floor(sentenceNodes[indices[0]].recordIndex / RECORDS_PER_BLOCK));
    (blocks[blockIndex] ??= []).push(indices);
  }
  drawBlocks(Object.entries(blocks));
}

const resetOnTranscriptChange = drawOnChange(
  () => [state.openId],
  () => {
    nodesByKey.clear();
    drawParagraphs([]);
    $("text").scrollTop = 0;
  },
);

const drawText = drawOnChange(
  () => [getOpenSentences(), getOpenEntry()?.speakerNames, state.language, state.openId],
  (sentences) => {
    const text = $("text");
    const isLive = getActivity(state.openId)?.seconds !== undefined && !state.editing;
    const followsEnd =
      isLive && text.scrollHeight - text.scrollTop - text.clientHeight < AUTOSCROLL_MARGIN_PIXELS;
    sentenceNodes = listSources(getOpenRecords()).map(drawSentence);
    nodesByKey = new Map(sentenceNodes.map((node) => [node.key, node]));
    speakers = getSpeakers(sentences);
    drawParagraphs(groupParagraphs(sentences));
    if (followsEnd) text.scrollTop = text.scrollHeight;
  },
);

/** The text follows the cursor for as long as the user has not scrolled away from it. */
const followCursor = drawOnChange(
  () => [state.cursor],
  (cursor) => {
    const node = cursor && getWordNode(cursor);
    if (node && (cursor.reveal || (!state.editing && cursorNode && isInView(cursorNode)))) revealNode(node);
  },
);

function moveClass(name, from, to) {
  if (from !== to) from?.classList.remove(name);
  to?.classList.add(name);
  return to;
}

export function draw() {
  resetOnTranscriptChange();
  drawText();
  followCursor();
  const lastIndex = sentenceNodes.length - 1;
  cursorNode = moveClass("current", cursorNode, state.cursor && getWordNode(state.cursor));
  partialNode = moveClass(
    "partial",
    partialNode,
    isPartialSentence(lastIndex) ? sentenceNodes[lastIndex] : undefined,
  );
}
