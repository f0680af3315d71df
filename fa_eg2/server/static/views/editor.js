// The editor for one sentence. Every keystroke is saved, so leaving the editor loses nothing.

import { isPartialSentence } from "../state/activity.js";
import * as edits from "../state/edits.js";
import { undoSession } from "../state/history.js";
import { flushState, getOpenSentences, setNotice, state, updateState } from "../state/store.js";
import { getText, getWordOffsets, getWords, normalizeText } from "../text/corrections.js";
import { createDirectedField } from "./directed-field.js";
import { $, cloneTemplate, drawOnChange, localizeElement, setEnabled } from "./dom.js";
import { fillSpeakerSelect, getSelectedSpeaker } from "./speakers.js";
import { drawTiming } from "./timing.js";
import { getSentenceNode } from "./transcript.js";

const editor = cloneTemplate("editor");
const [textarea, speakerSelect] = ["textarea", "select"].map((tag) => editor.querySelector(tag));
const field = createDirectedField(textarea, (text) => {
  if (state.editing) edits.setTexts({ [state.editing.index]: text });
  fitField();
});

const getEditedSentence = () => getOpenSentences()[state.editing.index];

/**
 * Open a sentence that is not partial, with the caret after the word at `position`, or before it if `atStart`.
 * Cancelling reverts all edits of `session`.
 */
export function startEditing({ index, position }, { atStart = false, session = Symbol() } = {}) {
  if (!getOpenSentences()[index] || isPartialSentence(index)) return;
  const editing = { index, caret: { position, atStart }, session };
  updateState({ editing, cursor: { index, position }, showsAlternatives: false });
  flushState();
}

export function finishEditing() {
  if (editor.contains(document.activeElement)) $("text").focus({ preventScroll: true });
  updateState({ editing: null });
  setNotice("editor");
}

/** Close the editor, and revert the text, speaker and cue times that were changed in it. */
export function cancelEditing() {
  const { session } = state.editing;
  finishEditing();
  undoSession(session);
}

/** Split the edited sentence at the caret or, with the editor closed, before the current word. */
export function splitSentence() {
  const location = state.editing
    ? { index: state.editing.index, position: getCaretPosition() }
    : state.cursor;
  const sentence = location && getOpenSentences()[location.index];
  if (!sentence || !location.position || location.position >= getWords(sentence).length)
    return setNotice("editor", { code: "splitInside", isInfo: true });
  finishEditing();
  const index = edits.splitSentence(location);
  if (index !== undefined)
    updateState({ cursor: { index, position: 0, reveal: true }, showsAlternatives: false });
}

/** Join the edited or current sentence with the next one. */
export function joinWithNext() {
  const index = (state.editing ?? state.cursor)?.index;
  if (!edits.canJoinSentences(index, 1)) return;
  finishEditing();
  const junction = edits.joinSentences(index, 1);
  updateState({ cursor: { ...junction, reveal: true }, showsAlternatives: false });
}

/** Return the position of the first word whose middle is after the caret. */
function getCaretPosition() {
  const sentence = getEditedSentence();
  const caret = normalizeText(field.getText().slice(0, field.getCaret())).length;
  const offsets = getWordOffsets(sentence);
  return getWords(sentence).filter((word, position) => offsets[position] + word.text.length / 2 <= caret)
    .length;
}

/** Return -1 for Backspace at the start of the text, 1 for Delete at its end, and otherwise 0. */
function getJoinStep({ key, repeat }) {
  if (repeat || textarea.selectionStart !== textarea.selectionEnd) return 0; // a held key stops at the boundary
  if (key === "Backspace" && field.getCaret() === 0) return -1;
  return key === "Delete" && field.getCaret() === field.getText().length ? 1 : 0;
}

textarea.onkeydown = (event) => {
  if (event.isComposing) return;
  if (event.key === "Enter") {
    if (event.shiftKey || event.ctrlKey || event.metaKey) splitSentence();
    else finishEditing();
  } else {
    const step = getJoinStep(event);
    const junction = step && edits.joinSentences(state.editing.index, step);
    if (!junction) return;
    startEditing(junction, { atStart: true, session: state.editing.session });
  }
  event.preventDefault();
  event.stopPropagation();
};
speakerSelect.onchange = () => edits.setSpeaker([state.editing.index], getSelectedSpeaker(speakerSelect));
editor.querySelector(".done").onclick = finishEditing;
editor.querySelector(".cancel").onclick = cancelEditing;
editor.querySelector(".split").onclick = splitSentence;
editor.querySelector(".join").onclick = joinWithNext;
editor.querySelector(".show-timing").onclick = () => updateState({ showsTiming: !state.showsTiming });
editor.querySelector(".restore").onclick = () => {
  const { index } = state.editing;
  finishEditing();
  edits.restoreText(index);
};

function fitField() {
  textarea.style.height = "";
  textarea.style.height = `${textarea.scrollHeight + textarea.offsetHeight - textarea.clientHeight}px`;
}

function fillField() {
  field.setText(getText(getEditedSentence()));
  fitField();
}

const drawParent = drawOnChange(
  () => [state.editing && getSentenceNode(state.editing.index)],
  (node) => {
    editor.parentNode?.classList.remove("editing");
    editor.remove();
    node?.classList.add("editing");
    node?.append(editor);
  },
);

const drawLanguage = drawOnChange(
  () => [state.language],
  () => {
    localizeElement(editor);
    editor.querySelector(".row").dir = document.dir;
  },
);

const drawCaret = drawOnChange(
  () => [state.editing.caret],
  ({ position, atStart }) => {
    const sentence = getEditedSentence();
    const wordText = atStart ? "" : (getWords(sentence)[position]?.text ?? "");
    fillField();
    textarea.focus({ preventScroll: true });
    field.setCaret((getWordOffsets(sentence)[position] ?? 0) + wordText.replace(/[.،؟!؛:]+$/, "").length);
  },
);

const drawSpeakers = drawOnChange(
  () => [state.editing.session, getEditedSentence().speaker, state.language],
  (_, speaker) => fillSpeakerSelect(speakerSelect, speaker),
);

const scrollToEditor = drawOnChange(
  () => [state.editing.caret, state.showsTiming],
  () => editor.scrollIntoView({ block: "nearest" }),
);

export function draw() {
  drawParent();
  drawLanguage();
  if (!state.editing) return;
  drawCaret();
  const sentence = getEditedSentence();
  if (normalizeText(field.getText()) !== normalizeText(getText(sentence))) fillField();
  editor.querySelector(".restore").hidden = !edits.canRestoreText(sentence);
  setEnabled(editor.querySelector(".split"), getWords(sentence).length > 1);
  setEnabled(editor.querySelector(".join"), edits.canJoinSentences(state.editing.index, 1));
  editor.querySelector(".show-timing").setAttribute("aria-expanded", state.showsTiming);
  drawSpeakers();
  drawTiming(editor);
  scrollToEditor();
}
