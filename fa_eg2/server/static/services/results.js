// Storing the server's events in a transcript.

import * as library from "../state/library.js";
import { state } from "../state/store.js";

/** Store partial or final segments as the sentences from `index` on. */
export function storeSegments(id, index, segments) {
  const sentences = segments.map(({ words, speaker, lines, cue_index }, offset) => [
    index + offset,
    { words, speaker, lines, cueIndex: cue_index },
  ]);
  library.updateTranscript(id, { sentences: Object.fromEntries(sentences) });
}

/** Mark a transcript as finished, and store the omissions, subtitle file and search index of the "done" event. */
export function storeCompletion(id, doneEvent, start = 0) {
  storeOmissions(id, doneEvent);
  library.saveSearchIndex(id, doneEvent.search_index);
  library.updateTranscript(id, {
    entry: { finished: true, duration: start + doneEvent.duration, subtitleFile: doneEvent.subtitle_file },
  });
}

/** Store the omissions that a "done" event or a damaged recording's error lists. */
export function storeOmissions(
  id,
  { foreign_speech = [], unspoken_text = [], unmatched_speech = [], damaged_audio },
) {
  const foreign = [...(state.entries[id]?.omitted?.foreign ?? []), ...foreign_speech];
  const omitted = { foreign, unspoken: unspoken_text, unmatched: unmatched_speech, damaged: damaged_audio };
  library.updateTranscript(id, { entry: { omitted } });
}
