// The browser's database, at format version 3.
//
// | Store       | Key           | Value                                                                   |
// | transcripts | id            | an entry: {id, name, created, edited, finished, duration, speakerNames, |
// |             |               | media, damage, omitted, aligned, subtitleFile, modified, restoredFrom}  |
// | lines       | [id, index]   | a record: {words, speaker, lines, cueIndex, typed, checked, parts}      |
// | audio       | id            | the file that was transcribed                                           |
// |             | [id, number]  | a part of a microphone recording, as 16-bit PCM                         |
// |             | [id, "sound"] | a playable copy, for a file that the browser cannot play                |
// |             | [id, "index"] | the recording's search index, which can be rebuilt from the audio       |
//
// `media` is a file's {name, size, checksum}, or a microphone's {name, rate}. `words` never change once
// they are final: `typed` is the user's text for them, and `checked` lists the starts of the low-confidence
// words that the user has confirmed. `lines` and `cueIndex` refer to a cue of the aligned `subtitleFile`.
// `parts` are the sentences that replace the record (see text/sentences.js). Each has a record's other fields,
// and may have `recognizedWords`, `cueStart` and `cueEnd` (see text/boundaries.js).
// `aligned` is true if the words are the user's own script, which fine-tuning accepts without corrections.
// `modified` is the time of the last change of any kind, and `restoredFrom` is the {id, revision} of the
// backup that the transcript came from. services/copies.js uses both.
//
// Version 2 lacks only optional fields, so it needs no migration.

import { migrateFromVersion1 } from "./migration.js";
import { setNotice } from "./store.js";

const VERSION = 3;
const STORES = ["transcripts", "lines", "audio"];

const promisifyRequest = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
const createIndexRange = (id) => IDBKeyRange.bound([id, 0], [id, Infinity]);

let databasePromise;

async function openDatabase() {
  const request = indexedDB.open("fa-eg2", VERSION);
  request.onblocked = () => setNotice("storage", { code: "olderTab" });
  request.onupgradeneeded = ({ oldVersion }) => {
    if (oldVersion === 1) migrateFromVersion1(request.transaction);
    else if (!oldVersion) for (const name of STORES) request.result.createObjectStore(name);
  };
  const database = await promisifyRequest(request);
  database.onclose = database.onversionchange = () => {
    database.close();
    databasePromise = undefined;
  };
  setNotice("storage");
  return database;
}

/** Run `callback` on the named stores in one transaction, and return its result after the commit. */
async function runTransaction(names, mode, callback) {
  const database = await (databasePromise ??= openDatabase()).catch((error) => {
    databasePromise = undefined;
    throw error;
  });
  const transaction = database.transaction(names, mode);
  const committed = new Promise((resolve, reject) => {
    transaction.oncomplete = resolve;
    transaction.onabort = () => reject(transaction.error);
  });
  const [value] = await Promise.all([
    callback(...names.map((name) => transaction.objectStore(name))),
    committed,
  ]);
  return value;
}

export const readEntries = () =>
  runTransaction(["transcripts"], "readonly", (entries) => promisifyRequest(entries.getAll()));

export const readSentences = (id) =>
  runTransaction(["lines"], "readonly", (lines) => promisifyRequest(lines.getAll(createIndexRange(id))));

/** Return the entry (undefined if deleted) and the sentences at `indices` (each null if deleted). */
export function readRecords(id, indices) {
  return runTransaction(["transcripts", "lines"], "readonly", async (entries, lines) => {
    const records = indices.map(async (index) => [
      index,
      (await promisifyRequest(lines.get([id, index]))) ?? null,
    ]);
    return {
      sentences: Object.fromEntries(await Promise.all(records)),
      entry: await promisifyRequest(entries.get(id)),
    };
  });
}

/**
 * Merge a change's fields into the stored records, so that fields which another tab wrote survive.
 * A transcript that was deleted stays deleted.
 */
export function writeChange(id, { isNew, entry, sentences = {} }) {
  return runTransaction(["transcripts", "lines"], "readwrite", async (entries, lines) => {
    const stored = await promisifyRequest(entries.get(id));
    if (!stored && !isNew) return;
    if (entry) entries.put({ ...stored, ...entry }, id);
    const mergeSentence = async (key, fields) =>
      fields ? lines.put({ ...(await promisifyRequest(lines.get(key))), ...fields }, key) : lines.delete(key);
    await Promise.all(
      Object.entries(sentences).map(([index, fields]) => mergeSentence([id, Number(index)], fields)),
    );
  });
}

export function readAudio(id) {
  return runTransaction(["audio"], "readonly", async (audio) => ({
    file: await promisifyRequest(audio.get(id)),
    sound: await promisifyRequest(audio.get([id, "sound"])),
    parts: await promisifyRequest(audio.getAll(createIndexRange(id))),
  }));
}

export const readSearchIndex = (id) =>
  runTransaction(["audio"], "readonly", (audio) => promisifyRequest(audio.get([id, "index"])));

/** `part` is "file", "sound", "index", or the number of a part of a microphone recording. */
export function writeAudio(id, part, blob) {
  return runTransaction(["audio"], "readwrite", (audio) =>
    audio.put(blob, part === "file" ? id : [id, part]),
  );
}

export function deleteRecords(id) {
  return runTransaction(STORES, "readwrite", (...stores) => {
    for (const store of stores) {
      store.delete(id);
      store.delete(IDBKeyRange.bound([id], [id, []])); // every key that starts with the id
    }
  });
}
