// Keeping `state.cursor` and `state.editing` valid when a job or another tab changes the open transcript.

import { getWords } from "../text/corrections.js";
import { listSentences, listSources } from "../text/sentences.js";
import { getOpenRecords, state, updateState } from "./store.js";

let previous = {}; // {records, cursor, editing} after the last call

/** Update the locations that were set before the latest change of the records. Call it before drawing. */
export function reconcileLocations() {
  const records = getOpenRecords();
  if (records !== previous.records) {
    if (state.editing && state.editing === previous.editing) {
      const editing = remapLocation(state.editing, records);
      if (editing?.index !== state.editing.index) updateState({ editing });
    }
    if (state.cursor && state.cursor === previous.cursor) reconcileCursor(records);
  }
  previous = { records, cursor: state.cursor, editing: state.editing };
}

function reconcileCursor(records) {
  const cursor = remapLocation(state.cursor, records);
  if (!cursor) return updateState({ cursor: null, showsAlternatives: false });
  const previousWord = getWords(listSentences(previous.records)[state.cursor.index])[cursor.position];
  const words = getWords(listSentences(records)[cursor.index]);
  const keptPosition = words.findIndex(
    ({ start, text }) => start === previousWord?.start && text === previousWord.text,
  );
  if (keptPosition < 0 && (previousWord || words.length)) updateState({ showsAlternatives: false });
  const position =
    keptPosition >= 0 ? keptPosition : Math.max(Math.min(cursor.position, words.length - 1), 0);
  if (cursor.index !== state.cursor.index || position !== cursor.position)
    updateState({ cursor: { index: cursor.index, position } });
}

/** Return `location` with its sentence's new index, or null if that sentence no longer exists. */
function remapLocation(location, records) {
  const source = listSources(previous.records)[location.index];
  if (!source) return null;
  const candidates = listSources(records).flatMap(({ recordIndex, partIndex, sentence }, index) =>
    recordIndex === source.recordIndex && sentence.words[0].start === source.sentence.words[0].start
      ? [{ index, partIndex }]
      : [],
  );
  const match = candidates.find(({ partIndex }) => partIndex === source.partIndex) ?? candidates[0];
  return match ? { ...location, index: match.index } : null;
}
