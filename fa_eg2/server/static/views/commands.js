// Commands, and their bindings to keys, toolbar buttons and clicks on the text.

import { stopRecording } from "../services/recorder.js";
import { redo, undo } from "../state/history.js";
import { flushState, getOpenEntry, getOpenSentences, state, updateState } from "../state/store.js";
import { getWords } from "../text/corrections.js";
import { $ } from "./dom.js";
import { cancelEditing, finishEditing, joinWithNext, splitSentence, startEditing } from "./editor.js";
import { closeFind, openFind } from "./find.js";
import { wasFocusedByPointer } from "./focus.js";
import {
  chooseAlternative,
  goToLowConfidence,
  hasAlternativesAt,
  isLowConfidenceAt,
  showAlternatives,
} from "./low-confidence.js";
import * as player from "./player.js";
import { openSpeakerDialog } from "./speakers.js";
import { focusTiming } from "./timing.js";
import { getLocation } from "./transcript.js";

const SKIP_SECONDS = 3;

const COMMANDS = {
  play: player.togglePlaying,
  rewind: () => player.skip(-SKIP_SECONDS),
  forward: () => player.skip(SKIP_SECONDS),
  slower: () => player.changeSpeed(-1),
  faster: () => player.changeSpeed(1),
  nextLowConfidence: () => goToLowConfidence(1),
  previousLowConfidence: () => goToLowConfidence(-1),
  confirm: () => chooseAlternative(0),
  edit: () => editSentence(state.cursor ?? { index: 0, position: 0 }),
  split: splitSentence,
  join: joinWithNext,
  timing: showTiming,
  find: openFind,
  undo,
  redo,
};

// Bindings use physical key codes, so they are the same in the Persian layout.
const LETTER_KEYS = {
  KeyK: "play",
  KeyJ: "rewind",
  KeyL: "forward",
  KeyU: "slower",
  KeyI: "faster",
  KeyN: "nextLowConfidence",
  KeyP: "previousLowConfidence",
  KeyS: "split",
  KeyM: "join",
  KeyT: "timing",
};
const CONTROL_KEYS = { KeyZ: "undo", KeyY: "redo", KeyF: "find", KeyH: "find" };
const ARROWS = { ArrowLeft: [0, 1], ArrowRight: [0, -1], ArrowDown: [1, 0], ArrowUp: [-1, 0] }; // sentences, words

function editSentence(location) {
  player.pause();
  startEditing(location);
}

function showTiming() {
  if (!state.editing) COMMANDS.edit();
  updateState({ showsTiming: true });
  flushState();
  focusTiming();
}

/** Move by sentences or words. A deleted sentence counts as one word, so that it can be restored. */
function moveCursor([sentenceStep, wordStep]) {
  const sentences = getOpenSentences();
  const getLastPosition = (index) => Math.max(getWords(sentences[index]).length - 1, 0);
  let { index, position } = state.cursor ?? { index: 0, position: 0 };
  if (state.cursor) {
    position += wordStep;
    if (sentenceStep || position < 0 || position > getLastPosition(index)) {
      index += sentenceStep + wordStep;
      position = wordStep < 0 && index >= 0 ? getLastPosition(index) : 0;
    }
  }
  if (!sentences[index]) return;
  const cursor = { index, position, reveal: true };
  updateState({ cursor, showsAlternatives: !state.editing && hasAlternativesAt(cursor) });
  player.seekToWord(cursor);
}

/** Close the innermost open control or, if there is none, stop a recording. */
function handleEscape(target) {
  if (state.search && target.closest("#find")) closeFind();
  else if (state.editing) cancelEditing();
  else if (state.showsAlternatives) updateState({ showsAlternatives: false });
  else if (state.search) closeFind();
  else stopRecording();
}

/** Return the action for a keydown event, or undefined to leave the event to the browser. */
function getKeyAction({ code, key, target, altKey, ctrlKey, metaKey, shiftKey }) {
  // A control that was clicked does not take keys, or Space would repeat Undo instead of starting playback.
  const isClicked = wasFocusedByPointer(target);
  const isTyping = !isClicked && target.matches("textarea, select, input:not([type=checkbox], [type=range])");
  const isUnmodified = !(altKey || ctrlKey || metaKey);
  const isOnControl = isTyping || (!isClicked && target.matches("button, summary, [type=checkbox]"));
  if (key === "Escape") return () => handleEscape(target);
  if (code === "Space" && isUnmodified && !isOnControl && state.recording) return stopRecording;
  if (!getOpenEntry()) return undefined;
  if ((ctrlKey || metaKey) && !altKey) {
    const name = code === "KeyZ" && shiftKey ? "redo" : CONTROL_KEYS[code];
    return name === "find" || !isTyping ? COMMANDS[name] : undefined; // text fields have native undo
  }
  if (LETTER_KEYS[code] && (isUnmodified ? !isTyping : !ctrlKey)) return COMMANDS[LETTER_KEYS[code]];
  if (!isUnmodified || isTyping) return undefined;
  if (/^(Digit|Numpad)\d$/.test(code) && state.showsAlternatives)
    return () => chooseAlternative(Number(code.at(-1)));
  if (isOnControl) return undefined;
  if (code === "Space") return COMMANDS.play;
  if (key === "Enter") return state.editing ? finishEditing : COMMANDS.edit;
  return ARROWS[key] && !shiftKey && !target.matches("input") ? () => moveCursor(ARROWS[key]) : undefined;
}

addEventListener("keydown", (event) => {
  const action = !event.isComposing && !document.querySelector("dialog[open]") && getKeyAction(event);
  if (!action) return;
  event.preventDefault();
  // Firefox activates a focused button on keyup, even if keydown was cancelled.
  if (event.code === "Space" && wasFocusedByPointer(event.target)) $("text").focus({ preventScroll: true });
  action();
});

for (const button of document.querySelectorAll("[data-command]"))
  button.onclick = () => COMMANDS[button.dataset.command]();

// The first click of a double click can move the text or open the popup, so its word is the one to edit.
let clickedLocation = null;

$("text").onclick = (event) => {
  const { target, detail } = event;
  if (detail > 1) return;
  clickedLocation = getLocation(target);
  // A handler may have detached `target` already, so the path at dispatch time is used.
  if (event.composedPath().some((node) => node.id === "editor" || node.id === "alternatives-popup")) return;
  const indices = target.closest(".paragraph")?.indices;
  finishEditing();
  updateState({ showsAlternatives: false });
  if (target.closest(".speaker")) return openSpeakerDialog(indices);
  if (target.closest(".time")) return player.playFrom(getOpenSentences()[indices[0]].words[0].start);
  if (!clickedLocation || !getSelection().isCollapsed) return; // the user is selecting text to copy
  if (!getWords(getOpenSentences()[clickedLocation.index]).length) return editSentence(clickedLocation);
  if (isLowConfidenceAt(clickedLocation)) return showAlternatives(clickedLocation);
  updateState({ cursor: clickedLocation });
  player.playWord(clickedLocation);
};
$("text").ondblclick = () => {
  if (clickedLocation) editSentence(clickedLocation);
};
