// The user's transcripts, synchronized between the state, the database and other tabs.
//
// A change is {entry, sentences}: fields to merge into the entry, and into the sentences at some indices.
// It is applied to the state at once and stays in an outbox until the database commits it. Other tabs then
// receive the changed keys and read those records, so no tab writes back a record that it has only read.

import { createWavFile } from "../lib/wav.js";
import { writePreference } from "./settings.js";
import * as storage from "./storage.js";
import { setNotice, setStateKey, state, updateState } from "./store.js";

const RETRY_DELAY_MS = 3000;
export const MAX_STORED_FILE_BYTES = 500e6; // a larger file is not stored, and must be selected again after a reload

const channel = new BroadcastChannel("library");
const outbox = new Map(); // transcript id → its unwritten changes, merged into one
const audioOutbox = new Map(); // unwritten parts of microphone recordings, which have no other copy
let activeWriteCount = 0;
let retryTimer;
let entriesLoaded;
let hasRequestedPersistence = false;
let lastTask = Promise.resolve();

export const hasUnsavedWork = () => activeWriteCount + outbox.size + audioOutbox.size > 0;

/** Load the entries, and open the transcript in the URL fragment, else `lastId`, else the newest. */
export async function loadLibrary(lastId) {
  await (entriesLoaded = loadEntries());
  const entry = state.entries[location.hash.slice(1)] ?? state.entries[lastId] ?? listEntries()[0];
  if (entry && !state.openId) await openTranscript(entry.id);
}

async function loadEntries() {
  const stored = await runSerially(storage.readEntries).catch((error) => (reportStorageError(error), []));
  updateState({
    entries: { ...Object.fromEntries(stored.map((entry) => [entry.id, entry])), ...state.entries },
  });
  if (stored.length) requestPersistence();
}

export const waitUntilLoaded = () => entriesLoaded;

/** Ask the browser to exempt the storage from eviction. Firefox prompts the user, so ask once per page load. */
function requestPersistence() {
  if (!hasRequestedPersistence) navigator.storage?.persist?.().catch(() => {});
  hasRequestedPersistence = true;
}

/** Return the time of an entry's last change. Storage versions 1 and 2 have no `modified`. */
export const getRevision = (entry) => entry.modified ?? entry.edited ?? entry.created;

export const listEntries = () => Object.values(state.entries).sort((a, b) => b.created - a.created);

/** Open a transcript, or none if `id` is null. `screen` is the pane to show in a narrow window. */
export async function openTranscript(id, screen = id ? "text" : "files") {
  if (id) await loadSentences(id);
  if (id !== state.openId) {
    updateState({ openId: id, cursor: null, showsAlternatives: false, editing: null });
    for (const slot of ["microphone", "player", "download"]) setNotice(slot);
    history.replaceState(history.state, "", `#${id ?? ""}`);
    writePreference("open", id ?? "");
  }
  updateState({ screen });
}

/** Return a transcript's sentences, reading them from the database on first use. */
export async function loadSentences(id) {
  if (state.sentences[id]) return state.sentences[id];
  return runSerially(async () => {
    const stored =
      state.sentences[id] ?? patchSentences(await storage.readSentences(id), outbox.get(id)?.sentences);
    setStateKey("sentences", id, stored);
    return stored;
  });
}

/** Create an empty transcript with a unique name, and return its id. */
export function createTranscript(fields) {
  const id = `${Date.now()}-${Math.random().toString(36).slice(2)}`;
  const usedNames = new Set(Object.values(state.entries).map((entry) => entry.name));
  let name = fields.name;
  for (let copyNumber = 2; usedNames.has(name); copyNumber++) name = `${fields.name} (${copyNumber})`;
  const entry = { created: Date.now(), finished: false, speakerNames: {}, ...fields, id, name };
  setStateKey("entries", id, entry);
  setStateKey("sentences", id, []);
  updateTranscript(id, { isNew: true, entry });
  requestPersistence();
  return id;
}

export function updateTranscript(id, fields) {
  if (!state.entries[id]) return;
  const modified = Math.max(Date.now(), getRevision(state.entries[id]) + 1); // even if the clock was set back
  const change = { ...fields, entry: { ...fields.entry, modified } };
  applyToState(id, change);
  outbox.set(id, mergeChanges(outbox.get(id), change));
  setStateKey("unsavedIds", id, true);
  if (!retryTimer) savePending();
}

export async function deleteTranscript(id) {
  await discardTranscript(id);
  channel.postMessage({ id, indices: [] });
  savePending(); // deletion may have freed storage quota
}

// Audio

/**
 * Return a transcript's {file, sound}. `file` is undefined if it was not stored.
 * A selected file that has since been moved or changed is replaced by its stored copy.
 */
export async function loadAudio(id) {
  const cached = state.audio[id];
  if (cached && (!cached.file || (await isReadable(cached.file)))) return cached;
  const { file, sound, parts } = await storage.readAudio(id);
  if (!state.entries[id]) return {};
  const stored = parts.length ? createWavFile(parts, state.entries[id].media) : file;
  const readableFile = stored && (await isReadable(stored)) ? stored : undefined;
  if (state.audio[id] === cached) setStateKey("audio", id, { file: readableFile, sound });
  return state.audio[id] ?? {};
}

async function isReadable(file) {
  try {
    await file.slice(0, 1).arrayBuffer();
    return true;
  } catch {
    return false;
  }
}

/** Set a transcript's "file" or "sound". Both are recoverable, so a failed write is ignored. */
export async function setAudio(id, part, blob) {
  setStateKey("audio", id, { ...state.audio[id], [part]: blob });
  activeWriteCount++;
  try {
    const { quota = Infinity, usage = 0 } = (await navigator.storage?.estimate()) ?? {};
    const fits = blob.size <= Math.min(MAX_STORED_FILE_BYTES, (quota - usage) / 2); // reserve quota for text
    if (!fits) return;
    // A private window stores only a reference to a selected file, which breaks when the file is moved.
    const snapshot = new File([await new Response(blob.stream()).blob()], blob.name ?? part, {
      type: blob.type,
    });
    if (state.entries[id]) await writeAudio(id, part, snapshot);
  } catch {
  } finally {
    activeWriteCount--;
  }
}

/** Store a recording's search index. It can be rebuilt, so a failed write is ignored. */
export async function saveSearchIndex(id, index) {
  if (index && state.entries[id]) await storage.writeAudio(id, "index", index).catch(() => {});
}

/** Store one part of a microphone recording, replacing any shorter version of that part. */
export function saveRecordingPart(id, partIndex, blob) {
  audioOutbox.set(`${id} ${partIndex}`, { id, partIndex, blob });
  if (!retryTimer) savePending();
}

async function writeAudio(id, part, blob) {
  await storage.writeAudio(id, part, blob);
  channel.postMessage({ id, audio: true });
}

// Writing

/** Serialize database access, so that a read with the outbox applied gives the current value. */
function runSerially(task) {
  const result = lastTask.then(task);
  lastTask = result.catch(() => {});
  return result;
}

async function savePending() {
  clearTimeout(retryTimer);
  retryTimer = undefined;
  activeWriteCount++;
  try {
    await runSerially(flushOutboxes);
    if (state.notices.storage?.code === "notSaved") setNotice("storage");
  } catch (error) {
    reportStorageError(error);
    retryTimer ??= setTimeout(savePending, RETRY_DELAY_MS);
  } finally {
    activeWriteCount--;
  }
}

async function flushOutboxes() {
  for (const id of [...outbox.keys()]) {
    const pending = outbox.get(id);
    if (!outbox.delete(id)) continue; // the transcript was deleted during an earlier write
    await storage.writeChange(id, pending).catch((error) => {
      if (state.entries[id]) outbox.set(id, mergeChanges(pending, outbox.get(id)));
      throw error;
    });
    if (!outbox.has(id)) setStateKey("unsavedIds", id, undefined);
    channel.postMessage({ id, indices: Object.keys(pending.sentences).map(Number) });
  }
  for (const [key, part] of [...audioOutbox]) {
    if (state.entries[part.id]) await writeAudio(part.id, part.partIndex, part.blob);
    if (audioOutbox.get(key) === part) audioOutbox.delete(key);
  }
}

function reportStorageError(error) {
  const code = error?.name === "VersionError" ? "newerStorage" : "notSaved";
  if (state.notices.storage?.code !== code) setNotice("storage", { code });
}

// Applying changes

function applyToState(id, { entry, sentences } = {}) {
  if (entry) setStateKey("entries", id, { ...state.entries[id], ...entry });
  if (sentences && state.sentences[id])
    setStateKey("sentences", id, patchSentences(state.sentences[id], sentences));
}

/** A null in place of fields removes the sentence, which only ever happens to the last. */
function patchSentences(sentences, changes = {}) {
  const patched = [...sentences];
  for (const [index, fields] of Object.entries(changes))
    patched[index] = fields && { ...patched[index], ...fields };
  return patched.filter(Boolean);
}

function mergeChanges(first = {}, second = {}) {
  const sentences = { ...first.sentences };
  for (const [index, fields] of Object.entries(second.sentences ?? {})) {
    sentences[index] = fields && { ...sentences[index], ...fields };
  }
  const entry = (first.entry || second.entry) && { ...first.entry, ...second.entry };
  return { isNew: first.isNew || second.isNew, entry, sentences };
}

function discardTranscript(id) {
  outbox.delete(id);
  if (id === state.openId) openTranscript(null);
  for (const field of ["entries", "sentences", "audio", "histories", "waveforms", "unsavedIds"])
    setStateKey(field, id, undefined);
  return storage.deleteRecords(id).catch(reportStorageError);
}

channel.onmessage = ({ data: { id, indices, audio } }) => {
  if (audio) {
    if (!state.audio[id]?.file || state.entries[id]?.media.rate) setStateKey("audio", id, undefined); // invalidate
    return;
  }
  runSerially(async () => {
    const stored = await storage.readRecords(id, indices);
    if (!stored.entry) return discardTranscript(id);
    applyToState(id, stored);
    applyToState(id, outbox.get(id));
  });
};
