// Microphone recording. Audio is stored incrementally and independently of the server:
// if the server stops or hangs, recording continues and the remainder can be transcribed later.

import { formatDate, translate } from "../i18n/localize.js";
import { toNotice } from "../lib/failure.js";
import { createWavFile } from "../lib/wav.js";
import * as library from "../state/library.js";
import { buildRequestFields } from "../state/settings.js";
import { setNotice, setStateKey, state, updateState } from "../state/store.js";
import * as api from "./api.js";
import { getFileStem } from "./backup.js";
import { checkServer, isServerProblem } from "./connection.js";
import { openMicrophone } from "./microphone.js";
import { storeCompletion, storeSegments } from "./results.js";

const BLOCKS_PER_SAVE = 5; // the last part is stored every 0.5 s
const BLOCKS_PER_PART = 100;
const STALL_TIMEOUT_MS = 8000; // a healthy server reports progress every second

let session = null;

export async function startRecording() {
  if (session) return;
  for (const slot of ["source", "microphone"]) setNotice(slot);
  session = new RecordingSession();
  updateState({ recording: { stage: "connecting", seconds: 0 } });
  await session.run().catch(async (error) => {
    const failure = toNotice(error);
    if (await isServerProblem(failure)) reportServerProblem();
    else setNotice(failure.code === "invalid_hotwords" ? "hotwords" : "source", failure);
  });
  session = null;
  setNotice("recording");
  updateState({ recording: null });
}

export const stopRecording = () => session?.stop();

function reportServerProblem() {
  const more = state.server.problem === "invalid_api_key" ? "missingKey" : state.server.problem;
  setNotice("source", { code: "cannotRecord", more, clearsOnReconnect: true });
}

const updateRecording = (fields) => updateState({ recording: { ...state.recording, ...fields } });

class RecordingSession {
  #parts = []; // blobs; the last is still growing
  #blocks = []; // the blocks of the last part
  #sampleCount = 0;
  #sentenceCount = 0; // final sentences only
  #stopped = new Promise((resolve) => (this.stop = resolve));
  #microphone;
  #stream;
  #id; // undefined until the server accepts the stream
  #watchdog;

  async run() {
    // Check the server first, since a WebSocket does not report why its handshake failed.
    const isStopped = await Promise.race([checkServer(), this.#stopped.then(() => true)]);
    if (isStopped) return;
    if (state.server.problem) return reportServerProblem();
    this.#microphone = await openMicrophone(
      (block) => this.#handleBlock(block),
      () => this.#handleDisconnect(),
    );
    const fields = {
      ...buildRequestFields({ live: true }),
      sample_rate: this.#microphone.rate,
      progress: true,
      search_index: state.server.info.can_search,
    };
    this.#stream = api.openLiveStream(fields, (event) => this.#handleEvent(event));
    this.#resetWatchdog();
    const ended = this.#stream.finished
      .catch((failure) => this.#handleStreamFailure(failure))
      .finally(() => clearTimeout(this.#watchdog));
    try {
      await Promise.race([this.#stopped, ended.then(() => this.#stopped)]);
    } finally {
      await this.#closeMicrophone();
    }
    this.#stream.end();
    if (state.notices.recording?.code === "recordingStalled") this.#stream.close();
    await ended;
  }

  async #closeMicrophone() {
    updateRecording({ stage: "finishing" });
    await this.#microphone.close();
    this.#savePart();
    const entry = state.entries[this.#id];
    if (!entry) return;
    setStateKey("audio", this.#id, { file: createWavFile(this.#parts, entry.media) });
    library.updateTranscript(this.#id, { entry: { duration: this.#sampleCount / this.#microphone.rate } });
  }

  #handleDisconnect() {
    setNotice("microphone", { code: "microphoneLost" });
    this.stop();
  }

  #handleBlock(block) {
    if (this.#id && !state.entries[this.#id]) this.stop(); // its transcript was deleted
    this.#stream.send(block);
    this.#blocks.push(block);
    this.#sampleCount += block.length;
    if (this.#blocks.length % BLOCKS_PER_SAVE === 0) this.#savePart();
  }

  #savePart() {
    if (!this.#id) return;
    const partIndex = Math.max(this.#parts.length - 1, 0);
    this.#parts[partIndex] = new Blob(this.#blocks);
    library.saveRecordingPart(this.#id, partIndex, this.#parts[partIndex]);
    updateRecording({ seconds: Math.floor(this.#sampleCount / this.#microphone.rate) });
    if (this.#blocks.length < BLOCKS_PER_PART) return;
    this.#blocks = [];
    this.#parts.push(new Blob());
  }

  /** A partial sentence is stored like a final one, so it survives a closed stream or tab. */
  #handleEvent(event) {
    this.#resetWatchdog();
    if (event.type === "ready") this.#createTranscript();
    if (event.type === "partial" || event.type === "final") {
      storeSegments(this.#id, this.#sentenceCount, [event]);
      updateRecording({ partialIndex: event.type === "partial" ? this.#sentenceCount : undefined });
      if (event.type === "final") this.#sentenceCount++;
    }
    if (event.type === "done") {
      library.updateTranscript(this.#id, { sentences: { [this.#sentenceCount]: null } }); // delete a partial that was never finalized
      storeCompletion(this.#id, event);
    }
  }

  #createTranscript() {
    const name = `${translate("recordingName")} ${formatDate(Date.now())}`;
    this.#id = library.createTranscript({
      name,
      media: { name: `${getFileStem(name)}.wav`, rate: this.#microphone.rate },
    });
    updateRecording({ id: this.#id, ...(state.recording.stage === "connecting" && { stage: "listening" }) });
    library.openTranscript(this.#id);
  }

  #resetWatchdog() {
    clearTimeout(this.#watchdog);
    setNotice("recording");
    this.#watchdog = setTimeout(() => {
      if (state.recording.stage === "listening") setNotice("recording", { code: "recordingStalled" });
      else this.#stream.close();
    }, STALL_TIMEOUT_MS);
  }

  #handleStreamFailure(failure) {
    if (!this.#id) throw failure;
    updateRecording({ partialIndex: undefined });
    isServerProblem(failure);
    setNotice("recording", { code: "recordingOffline" });
  }
}
