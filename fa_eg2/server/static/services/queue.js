// The file queue. Jobs are transcribed or aligned one at a time.
//
// A job is {key, file, name, script, id, stage, progress, failure}. `stage` is "waiting", "uploading",
// "transcribing" or "failed". Its transcript, and so its `id`, is created with the first segment; a job that
// is enqueued with an `id` resumes that transcript. A file that could not be imported is a failed job
// without a `file`.

import { describeFile } from "../lib/checksum.js";
import { Failure, toNotice } from "../lib/failure.js";
import * as library from "../state/library.js";
import { buildRequestFields } from "../state/settings.js";
import { setNotice, state, subscribe, updateState } from "../state/store.js";
import { isEdited } from "../text/sentences.js";
import * as api from "./api.js";
import { isServerProblem } from "./connection.js";
import { storeCompletion, storeOmissions, storeSegments } from "./results.js";

const DAMAGE_CODES = ["damaged_audio", "cut_off"]; // errors after which no more audio can be decoded
const RESUME_PREROLL_SECONDS = 0.5;

let nextKey = 0;
let activeJob = null; // {key, abortController}
let acknowledgedFailures = new Set();

export const isQueueBusy = () => state.jobs.some((job) => job.stage !== "failed");

/** Enqueue {file, name, script, id} requests. If the page is idle, the first opens when it starts. */
export function enqueueJobs(requests) {
  const replacesId = isQueueBusy() || state.recording ? undefined : state.openId;
  const jobs = requests.map((request, index) => ({
    name: request.file.name,
    ...request,
    key: nextKey++,
    stage: "waiting",
    replacesId: index ? undefined : replacesId,
  }));
  updateState({ jobs: [...state.jobs, ...jobs] });
}

/** Abort or dequeue a job. Its stored sentences are kept. */
export function cancelJob(key) {
  if (activeJob?.key === key) activeJob.abortController.abort();
  updateState({ jobs: state.jobs.filter((job) => job.key !== key) });
}

export function cancelAllJobs() {
  activeJob?.abortController.abort();
  updateState({ jobs: [] });
}

export function addFailedJob(name, failure) {
  updateState({ jobs: [...state.jobs, { key: nextKey++, name, stage: "failed", failure }], screen: "files" });
}

export const countFailedJobs = () => state.jobs.filter((job) => job.stage === "failed").length;

/** Call when the user chooses or retries files, so that the failures already listed do not affect `openResult`. */
export function acknowledgeFailures() {
  acknowledgedFailures = new Set(state.jobs.map((job) => job.failure));
}

/** Open a new transcript. In a narrow window, it does not hide a list with an unacknowledged failure. */
export function openResult(id) {
  const hasNewFailure = state.jobs.some(({ failure }) => failure && !acknowledgedFailures.has(failure));
  return library.openTranscript(id, hasNewFailure ? state.screen : "text");
}

export function retryJob(key) {
  acknowledgeFailures();
  updateJob(key, { stage: "waiting", failure: undefined });
}

export function startQueue() {
  subscribe(() => {
    for (const job of state.jobs) if (job.id && !state.entries[job.id]) cancelJob(job.key); // its transcript was deleted
    const next = state.jobs.find((job) => job.stage === "waiting");
    if (next && !activeJob && state.server.info && !state.server.problem) runJob(next);
  });
}

const findJob = (key) => state.jobs.find((job) => job.key === key);

function updateJob(key, fields) {
  updateState({ jobs: state.jobs.map((job) => (job.key === key ? { ...job, ...fields } : job)) });
}

async function runJob(job) {
  const { key } = job;
  activeJob = { key, abortController: new AbortController() };
  updateJob(key, { stage: "uploading", progress: 0 });
  let outcome;
  try {
    await transcribeJob(job, activeJob.abortController.signal);
  } catch (error) {
    if (!activeJob.abortController.signal.aborted)
      outcome = await handleFailure(findJob(key), toNotice(error));
  }
  activeJob = null;
  if (outcome) updateJob(key, { ...outcome, progress: undefined });
  else cancelJob(key);
}

async function transcribeJob(job, signal) {
  const { key, name, script } = job;
  const file = (job.id && (await library.loadAudio(job.id)).file) || job.file;
  if (file.size > state.server.info.limits.upload_bytes) throw new Failure("too_large"); // checked before the upload
  const media = await describeFile(file).catch(() => Promise.reject(new Failure("unreadableFile")));
  let { id } = job;
  const storedSentences = id ? await library.loadSentences(id) : [];
  const { start, repeatedIndex } = findResumePoint(storedSentences);
  let sentenceCount = repeatedIndex ?? storedSentences.length;
  let doneEvent;

  // Segments are stored at each progress event. An alignment cannot be resumed, so it is stored only at the end.
  const segments = [];
  function flushSegments() {
    // An edited record is kept, and replaces the new words that start within it.
    const repeatedRecord = state.sentences[id]?.[repeatedIndex];
    if (repeatedRecord && sentenceCount <= repeatedIndex + 1 && isEdited(repeatedRecord)) {
      const lastWord = repeatedRecord.words.at(-1); // a second run shifts the times, so compare with its midpoint
      segments.push(...removeWordsBefore(segments.splice(0), (lastWord.start + lastWord.end) / 2));
      sentenceCount = repeatedIndex + 1;
    }
    if (!segments.length) return;
    id ??= createJobTranscript(job, script ? { name, media, aligned: true } : { name, media });
    storeSegments(id, sentenceCount, segments);
    sentenceCount += segments.splice(0).length;
  }
  function onEvent(event) {
    if (event.type === "upload") updateJob(key, { progress: event.progress });
    if (event.type === "final") segments.push(event);
    if (event.type === "done") doneEvent = event;
    if (event.type !== "progress") return;
    updateJob(key, { stage: "transcribing", progress: event.heard / event.total || 0 });
    if (!script) flushSegments();
  }

  const search_index = !start && state.server.info.can_search; // a partial index would hide the earlier hits
  const [path, fields] = script
    ? ["align", { script }]
    : ["transcribe", { ...buildRequestFields(), start: start || undefined, search_index }];
  await api.uploadForm(path, { ...fields, file }, onEvent, signal).catch((failure) => {
    if (!DAMAGE_CODES.includes(failure.code)) throw failure;
    flushSegments();
    if (id) storeOmissions(id, failure.serverError);
    throw failure;
  });
  flushSegments();
  if (!id) throw new Failure(doneEvent.foreign_speech ? "onlyForeign" : "silent");
  storeCompletion(id, doneEvent, start);
}

/**
 * Return the time at which to resume after `records`. The last one may end mid-word, so it is transcribed again,
 * as `repeatedIndex`, unless another speaker's sentence overlaps it.
 */
function findResumePoint(records) {
  if (!records.length) return {};
  const { words } = records.at(-1);
  const previousEnd = records.at(-2)?.words.at(-1).end ?? 0;
  if (previousEnd > words[0].start) return { start: words.at(-1).end };
  return {
    start: Math.max(previousEnd, words[0].start - RESUME_PREROLL_SECONDS),
    repeatedIndex: records.length - 1,
  };
}

const removeWordsBefore = (segments, seconds) =>
  segments
    .map((segment) => ({ ...segment, words: segment.words.filter((word) => word.start >= seconds) }))
    .filter((segment) => segment.words.length);

/** Create the job's transcript, and open it unless the user has since opened another or is editing. */
function createJobTranscript({ key, file, replacesId }, fields) {
  const id = library.createTranscript(fields);
  library.setAudio(id, "file", file);
  updateJob(key, { id });
  if (!state.openId || (replacesId === state.openId && !state.editing && !state.recording)) openResult(id);
  return id;
}

/** Return the job's updated fields, or undefined if the job is finished. */
async function handleFailure({ id }, failure) {
  if (await isServerProblem(failure)) return { stage: "waiting" }; // resumes from its last sentence
  if (id && (DAMAGE_CODES.includes(failure.code) || failure.code === "start_past_end")) {
    library.updateTranscript(id, {
      entry: { finished: true, damage: DAMAGE_CODES.includes(failure.code) ? failure.code : undefined },
    });
    return undefined;
  }
  if (failure.code === "invalid_hotwords") setNotice("hotwords", failure);
  updateState({ screen: "files" });
  return { stage: "failed", failure };
}
