// Migration from database version 1. It runs in one transaction, so it is atomic.

import { normalizeText } from "../text/corrections.js";

/** Add version 2's entry fields. Audio records are not rewritten, since copies could exceed the quota. */
export function migrateFromVersion1(transaction) {
  const [entries, lines, audio] = ["transcripts", "lines", "audio"].map((name) =>
    transaction.objectStore(name),
  );
  const onSuccess = (request, callback) => (request.onsuccess = () => callback(request.result));
  onSuccess(entries.getAll(), (storedEntries) => {
    for (const entry of storedEntries) {
      const range = IDBKeyRange.bound([entry.id, 0], [entry.id, Infinity]);
      onSuccess(lines.getAll(range), (stored) => {
        lines.delete(range);
        deduplicateLines(stored).forEach((sentence, index) => lines.put(sentence, [entry.id, index]));
        onSuccess(audio.get(entry.id), (file) => {
          const edited = stored.some((line) => line.typed !== undefined) ? entry.created : undefined;
          const media = { name: file?.name ?? entry.name, size: file?.size };
          entries.put({ ...entry, edited, media, speakerNames: {} }, entry.id);
        });
      });
    }
  });
}

/** Sort and deduplicate lines that two tabs wrote concurrently, keeping every distinct correction. */
function deduplicateLines(lines) {
  const sentences = [];
  for (const { words, typed } of lines.sort((a, b) => a.words[0].start - b.words[0].start)) {
    const sentence = typed === undefined ? { words } : { words, typed: normalizeText(typed) };
    const last = sentences.at(-1);
    const isDuplicate = last && JSON.stringify(last.words) === JSON.stringify(words);
    if (isDuplicate && last.typed === undefined) sentences.pop();
    else if (isDuplicate && [undefined, last.typed].includes(sentence.typed)) continue;
    sentences.push(sentence);
  }
  return sentences;
}
