// Waveform peaks. The server computes them, since a browser can only decode a whole recording into memory.

import { loadAudio } from "../state/library.js";
import { setStateKey, state } from "../state/store.js";
import * as api from "./api.js";

export const PEAKS_PER_SECOND = 100;
const RETRY_DELAY_MS = 10_000;

/** Set `state.waveforms[id]` to {size, isLoading, peaks}, unless that is done or the audio is unavailable. */
export async function loadPeaks(id) {
  const { file, sound } = state.audio[id] ?? {};
  const source = sound ?? file;
  if (!source || state.server.problem || state.waveforms[id]?.size === source.size) return;
  const { size } = source; // it changes while a recording grows
  setStateKey("waveforms", id, { size, isLoading: true });
  try {
    setStateKey("waveforms", id, { size, peaks: await api.fetchPeaks(sound ?? (await loadAudio(id)).file) });
  } catch {
    setStateKey("waveforms", id, { size });
    setTimeout(() => setStateKey("waveforms", id, undefined), RETRY_DELAY_MS);
  }
}
