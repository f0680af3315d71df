// Applying edits to the open transcript, with undo and redo.
//
// A step is {changes, session}. A change is {recordIndex, before, after}: the old and new values of some fields
// of a record, or of the entry if `recordIndex` is undefined. `session` identifies one use of the editor.

import { hasEqualFields, isEdited, listSources } from "../text/sentences.js";
import * as library from "./library.js";
import { getOpenEntry, getOpenRecords, setStateKey, state, updateState } from "./store.js";

const MAX_UNDO_STEPS = 1000;

export const getOpenHistory = () => state.histories[state.openId] ?? { undoStack: [], redoStack: [] };

/**
 * Apply `edits`, a list of {recordIndex, after}, and return whether anything changed. Consecutive edits of one
 * editor session form one step.
 */
export function commitEdit(edits) {
  const changes = edits.map((edit) => ({ ...edit, before: readFields(edit) })).filter(isEffective);
  if (!changes.length) return false;
  applyChanges(changes, "after");
  const session = state.editing?.session;
  const undoStack = getOpenHistory().undoStack.slice(-MAX_UNDO_STEPS);
  const previousChanges = session && undoStack.at(-1)?.session === session ? undoStack.pop().changes : [];
  const step = { changes: mergeChanges(previousChanges, changes), session };
  if (step.changes.length) undoStack.push(step);
  setStateKey("histories", state.openId, { undoStack, redoStack: [] });
  return true;
}

export const undo = () => applyHistoryStep("undoStack", "redoStack", "after", "before");
export const redo = () => applyHistoryStep("redoStack", "undoStack", "before", "after");

/** Undo all edits of an editor session. They can be redone. */
export function undoSession(session) {
  while (getOpenHistory().undoStack.at(-1)?.session === session) undo();
}

function applyHistoryStep(sourceStack, targetStack, expectedSide, targetSide) {
  const history = getOpenHistory();
  const step = history[sourceStack].at(-1);
  if (!step) return;
  // Records that another tab has changed since the step are skipped. Reverting only part of a join would
  // duplicate or lose words, so a step that involves `parts` is applied entirely or not at all.
  const changes = step.changes.filter((change) => hasEqualFields(readFields(change), change[expectedSide]));
  const isAtomic = step.changes.some(({ before, after }) => before.parts || after.parts);
  if (!isAtomic || changes.length === step.changes.length) applyChanges(changes, targetSide);
  setStateKey("histories", state.openId, {
    [sourceStack]: history[sourceStack].slice(0, -1),
    [targetStack]: [...history[targetStack], step],
  });
  updateState({ editing: null, showsAlternatives: false, cursor: locateChanges(step.changes, targetSide) });
}

/** Return a cursor at the first sentence that `changes` affected, or else the current cursor. */
function locateChanges(changes, side) {
  const otherSide = side === "before" ? "after" : "before";
  const changesByRecord = new Map(changes.map((change) => [change.recordIndex, change]));
  const index = listSources(getOpenRecords()).findIndex(({ sentence, recordIndex, partIndex }) => {
    const change = changesByRecord.get(recordIndex);
    return change && !hasEqualFields(sentence, change[otherSide].parts?.[partIndex] ?? {});
  });
  return index < 0 ? state.cursor : { index, position: 0, reveal: true };
}

function applyChanges(changes, side) {
  if (!changes.length) return;
  const update = { sentences: {} };
  for (const change of changes) {
    if (change.recordIndex === undefined) update.entry = change[side];
    else update.sentences[change.recordIndex] = change[side];
  }
  library.updateTranscript(state.openId, update);
  // `edited` selects a transcript as training data, so it is cleared when no edit remains.
  const hasEdits =
    getOpenRecords().some(isEdited) || Object.values(getOpenEntry().speakerNames).some(Boolean);
  library.updateTranscript(state.openId, { entry: { edited: hasEdits ? Date.now() : undefined } });
}

/** Combine consecutive changes of each record, unless another tab changed the record in between. */
function mergeChanges(previousChanges, changes) {
  const changesByRecord = new Map(previousChanges.map((change) => [change.recordIndex, change]));
  for (const change of changes) {
    const previous = changesByRecord.get(change.recordIndex);
    const isConsecutive = previous && hasEqualFields(previous.after, change.before);
    changesByRecord.set(change.recordIndex, isConsecutive ? { ...change, before: previous.before } : change);
  }
  return [...changesByRecord.values()].filter(isEffective);
}

const isEffective = ({ before, after }) => !hasEqualFields(before, after);

/** Return the current values of the fields that a change sets. */
function readFields({ recordIndex, after }) {
  const target = recordIndex === undefined ? getOpenEntry() : getOpenRecords()[recordIndex];
  return Object.fromEntries(Object.keys(after).map((field) => [field, target?.[field]]));
}
