// Copying transcripts to the server's transcript directory, so that they outlive the browser's storage.
//
// Copies are written from the state, and never read back. Only a deletion by the user deletes one: a transcript
// that is merely absent from this browser keeps its copy.

import { getActivity } from "../state/activity.js";
import * as library from "../state/library.js";
import { readPreference, writePreference } from "../state/settings.js";
import { setNotice, state, subscribe } from "../state/store.js";
import * as api from "./api.js";
import { getFileStem, serializeTranscript } from "./backup.js";
import { isServerProblem } from "./connection.js";

const SYNC_DELAY_MS = 1000; // batches keystrokes
const RUNNING_SYNC_INTERVAL_MS = 30_000; // for a transcript that is still growing
const RETRY_DELAY_MS = 15_000;
const DELETIONS_KEY = "deletedCopies";

const copies = new Map(); // transcript id → {signature, time} of its last copy or check
const ownDeletedIds = new Set(); // this tab's pending deletions, in case localStorage is unavailable
let checkedServer; // the `state.server` for which `copies` is valid
let timer;

export const getTranscriptDirectory = () => state.server.info?.transcript_directory;
const isAvailable = () => Boolean(getTranscriptDirectory()) && !state.server.problem;

/** Return whether the server is about to receive a change. */
export const hasPendingCopies = () =>
  isAvailable() &&
  checkedServer === state.server &&
  !state.notices.copies &&
  (ownDeletedIds.size > 0 || listChangedEntries().length > 0);

/** Delete a transcript, and its copy as soon as the server is reachable. */
export function deleteTranscriptAndCopy(id) {
  ownDeletedIds.add(id);
  writePreference(DELETIONS_KEY, listDeletedIds().join(" "));
  library.deleteTranscript(id);
}

export function startCopySync() {
  subscribe(() => isAvailable() && scheduleSync(SYNC_DELAY_MS));
}

function scheduleSync(delayMs) {
  timer ??= setTimeout(async () => {
    let failure;
    // The lock keeps another tab's write from following this tab's deletion.
    await navigator.locks.request("copies", syncCopies).catch((error) => (failure = error));
    const hasFailed = failure && !(await isServerProblem(failure));
    if (hasFailed) setNotice("copies", { code: "copyFailed", detail: failure.message });
    else if (!failure) setNotice("copies");
    timer = undefined;
    if (hasFailed) scheduleSync(RETRY_DELAY_MS);
    else if (hasPendingCopies() || (isAvailable() && checkedServer !== state.server))
      scheduleSync(SYNC_DELAY_MS);
  }, delayMs);
}

const listDeletedIds = () => [
  ...new Set([...(readPreference(DELETIONS_KEY)?.match(/\S+/g) ?? []), ...ownDeletedIds]),
];

/** A file is still on the user's disk, so its audio is copied only once the transcript is training data. */
function needsAudio({ id, media, edited, aligned }) {
  if (media.rate) return !getActivity(id);
  return Boolean(edited || aligned) && !(media.size > library.MAX_STORED_FILE_BYTES);
}

const getSignature = (entry) => `${library.getRevision(entry)} ${needsAudio(entry)}`;

function listChangedEntries() {
  return Object.values(state.entries).filter((entry) => {
    const { signature, time } = copies.get(entry.id) ?? {};
    const isThrottled = getActivity(entry.id) && Date.now() - time < RUNNING_SYNC_INTERVAL_MS;
    return signature !== getSignature(entry) && !isThrottled;
  });
}

/** Apply the deletions and changes. One that fails does not block the others, and its error is rethrown. */
async function syncCopies() {
  await library.waitUntilLoaded();
  if (!isAvailable()) return;
  if (checkedServer !== state.server) await checkCopies();
  const errors = [];
  const deletedIds = listDeletedIds();
  for (const id of deletedIds) await deleteCopy(id).catch((error) => errors.push(error));
  for (const { id } of listChangedEntries())
    if (!deletedIds.includes(id)) await writeCopy(id).catch((error) => errors.push(error));
  if (errors.length) throw errors[0];
}

/** Ask the server which copies are current. It may have a new directory, or the user may have emptied it. */
async function checkCopies() {
  const { server } = state;
  const entries = Object.values(state.entries).map((entry) => ({
    signature: getSignature(entry),
    query: { id: entry.id, revision: library.getRevision(entry), with_audio: needsAudio(entry) },
  }));
  const outdatedIds = new Set(await api.fetchOutdatedCopyIds(entries.map(({ query }) => query)));
  copies.clear();
  for (const { signature, query } of entries)
    if (!outdatedIds.has(query.id)) copies.set(query.id, { signature });
  checkedServer = server;
}

async function deleteCopy(id) {
  await api.deleteCopy(id);
  ownDeletedIds.delete(id);
  const remainingIds = listDeletedIds().filter((otherId) => otherId !== id);
  writePreference(DELETIONS_KEY, remainingIds.join(" "));
}

async function writeCopy(id) {
  await library.loadSentences(id);
  const [entry, sentences] = [state.entries[id], state.sentences[id]];
  if (!entry) return;
  const [signature, stem] = [getSignature(entry), getFileStem(entry.name)];
  const { file } = needsAudio(entry) ? await library.loadAudio(id) : {};
  const { audioSuffix, record, subtitles } = serializeTranscript(entry, sentences, stem);
  const { needs_audio } = await api.writeCopyText(id, {
    manifest: { stem, audio_suffix: audioSuffix, revision: library.getRevision(entry) },
    record,
    subtitles,
    audio_size: file?.size,
    restored_from: entry.restoredFrom,
  });
  if (needs_audio) await api.writeCopyAudio(id, file);
  copies.set(id, { signature, time: Date.now() });
}
