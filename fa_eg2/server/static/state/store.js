// The page's single store. The state is immutable: `updateState` replaces fields,
// so a view detects changes by comparing identities.

import { listSentences } from "../text/sentences.js";

export let state = {
  language: "fa", // the interface language
  settings: {}, // values set by the user; see settings.js
  exportSettings: {}, // likewise, for downloads
  server: { info: null, problem: null }, // the /info response, and the current connection error code
  accurate: null, // the /accurate response; see services/accurate.js

  // Each of these is keyed by a transcript's id. storage.js describes entries and sentences.
  entries: {},
  sentences: {}, // the stored records, loaded when the transcript is first opened
  audio: {}, // {file, sound}: the recording, and a transcoded copy if the browser cannot play it
  histories: {}, // {undoStack, redoStack}; see history.js
  waveforms: {}, // see services/waveform.js
  unsavedIds: {}, // true while a transcript has changes that the database has not committed

  jobs: [], // the file queue; see services/queue.js
  recording: null, // {id, stage, seconds, partialIndex} while this tab uses the microphone
  otherTabs: {}, // tab id → its activities; see activity.js

  openId: null,
  screen: "files", // the pane shown in a narrow window: "files" or "text"
  cursor: null, // {index, position, reveal}: the current word's sentence index and position in that sentence
  showsAlternatives: false, // whether the current word's alternatives popup is open
  editing: null, // {index, caret, session} while a sentence is open; see views/editor.js
  showsTiming: false, // whether the editor shows its waveform
  search: null, // {query, wholeWords, from, replacedCount} while the find bar is open
  librarySearch: null, // see services/library-search.js
  notices: {}, // {code, detail, values}, keyed by slot (`data-notice` in index.html)
};

const listeners = [];
let isFlushPending = false;

/** Call `listener` after state changes. Synchronous changes are batched into one call. */
export const subscribe = (listener) => listeners.push(listener);

export function updateState(changes) {
  state = { ...state, ...changes };
  if (!isFlushPending) queueMicrotask(flushState);
  isFlushPending = true;
}

/** Call the listeners synchronously, for a caller that needs the updated DOM. */
export function flushState() {
  if (!isFlushPending) return;
  isFlushPending = false;
  for (const listener of listeners) listener();
}

/** Set one key of a keyed field, or remove the key if `value` is undefined. */
export function setStateKey(field, key, value) {
  if (state[field][key] === value) return;
  const { [key]: _, ...others } = state[field];
  updateState({ [field]: value === undefined ? others : { ...others, [key]: value } });
}

/** Show `notice` in `slot`, or clear the slot if `notice` is undefined. */
export const setNotice = (slot, notice) => setStateKey("notices", slot, notice);

const NO_RECORDS = [];
export const getOpenEntry = () => state.entries[state.openId];
export const getOpenRecords = () => state.sentences[state.openId] ?? NO_RECORDS;
export const getOpenSentences = () => listSentences(getOpenRecords());
