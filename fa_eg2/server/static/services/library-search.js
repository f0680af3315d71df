// Searching all transcripts: by sound on the server, and in the corrected text here.
//
// `state.librarySearch` is {query, hits, isRunning, progress, textOnlyCount, failure}. A hit is
// {id, start, end, score}. `progress` is {current, count} while recordings without an index are indexed.

import { toNotice } from "../lib/failure.js";
import { getActivity } from "../state/activity.js";
import * as library from "../state/library.js";
import * as storage from "../state/storage.js";
import { state, updateState } from "../state/store.js";
import { findTextHits, mergeHits } from "../text/hits.js";
import * as api from "./api.js";
import { isServerProblem } from "./connection.js";

const MAX_HIT_COUNT = 100;
const MAX_REQUEST_BYTES = 2 ** 25;
const SPLIT_MIN_SCORE = 0.7; // the server's default threshold is not comparable between requests

let abortController;

export function closeLibrarySearch() {
  abortController?.abort();
  updateState({ librarySearch: null });
}

export async function searchLibrary(query) {
  closeLibrarySearch();
  const { signal } = (abortController = new AbortController());
  const update = (fields) =>
    signal.aborted || updateState({ librarySearch: { ...state.librarySearch, ...fields } });
  update({ query, hits: [], isRunning: true });
  try {
    const ids = library.listEntries().map((entry) => entry.id);
    const textHits = [];
    for (const id of ids) {
      const records = await library.loadSentences(id);
      const hits = findTextHits(records, state.entries[id]?.duration, query).slice(0, MAX_HIT_COUNT);
      textHits.push(...hits.map((hit) => ({ ...hit, id })));
    }
    const showHits = (soundHits) => update({ hits: mergeHits(textHits, soundHits).slice(0, MAX_HIT_COUNT) });
    showHits([]);
    update({ textOnlyCount: ids.length });
    if (state.server.info?.can_search) await searchBySound(query, ids, { signal, showHits, update });
  } catch (error) {
    const isExpected = signal.aborted || error.code === "invalid_query" || (await isServerProblem(error));
    if (!isExpected) update({ failure: toNotice(error) });
  }
  update({ isRunning: false, progress: undefined });
}

/** Search the stored indexes, then build the missing ones and search again. */
async function searchBySound(query, ids, { signal, showHits, update }) {
  const indexes = new Map();
  for (const id of ids) {
    const index = await storage.readSearchIndex(id).catch(() => {});
    if (index) indexes.set(id, index);
  }
  async function searchIndexes() {
    showHits(await fetchSoundHits(query, indexes, signal));
    update({ textOnlyCount: ids.length - indexes.size });
  }
  await searchIndexes();

  const unindexed = [];
  for (const id of ids.filter((each) => !indexes.has(each) && !getActivity(each))) {
    const { file } = await library.loadAudio(id);
    if (file) unindexed.push({ id, file });
  }
  for (const [position, { id, file }] of unindexed.entries()) {
    update({ progress: { current: position + 1, count: unindexed.length } });
    const index = await api.fetchSearchIndex(file, signal).catch(async (failure) => {
      if (signal.aborted || (await isServerProblem(failure))) throw failure;
      return failure.serverError?.search_index; // covers the readable part of a damaged file
    });
    if (!index) continue;
    indexes.set(id, index);
    await library.saveSearchIndex(id, index);
  }
  if (unindexed.length) await searchIndexes();
}

/** Return the hits in `indexes`, a Map by transcript id. Each index that the server rejects is removed from it. */
async function fetchSoundHits(query, indexes, signal) {
  const batches = [[]];
  let batchBytes = 0;
  for (const [path, search_index] of indexes) {
    if (batchBytes && batchBytes + search_index.length > MAX_REQUEST_BYTES) {
      batches.push([]);
      batchBytes = 0;
    }
    batches.at(-1).push({ path, search_index });
    batchBytes += search_index.length;
  }
  const fields = { query, limit: MAX_HIT_COUNT, min_score: batches.length > 1 ? SPLIT_MIN_SCORE : undefined };
  const hits = [];
  try {
    for (const batch of batches) hits.push(...(await api.fetchHits({ ...fields, indexes: batch }, signal)));
  } catch (failure) {
    if (failure.code !== "invalid_index" || !indexes.delete(failure.serverError.path)) throw failure;
    return fetchSoundHits(query, indexes, signal);
  }
  return hits.map(({ path, start, end, score }) => ({ id: path, start, end, score }));
}
