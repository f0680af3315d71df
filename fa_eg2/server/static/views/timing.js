// The editor's timing panel: the waveform around the sentence, with handles for its cue's start and end.

import { formatPreciseClock, translate } from "../i18n/localize.js";
import { loadPeaks, PEAKS_PER_SECOND } from "../services/waveform.js";
import { moveCueEdge, resetCue } from "../state/edits.js";
import { getOpenEntry, getOpenSentences, state } from "../state/store.js";
import { getCueSpans } from "../text/timeline.js";
import { cloneTemplate, drawOnChange, localizeElement, setEnabled, setText } from "./dom.js";
import { getActiveMedia } from "./media.js";
import { playExcerpt } from "./player.js";

const NUDGE_SECONDS = 0.1;
const FINE_NUDGE_SECONDS = 0.02; // with Shift
const MARGIN_SECONDS = 1.5; // shown on each side of the cue
const ARROW_DIRECTIONS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 };

const panel = cloneTemplate("timing");
const [track, canvas] = [".waveform", "canvas"].map((selector) => panel.querySelector(selector));
let view = {}; // {start, end, session}: the visible time range, which is fixed while a handle is dragged
let isDragging = false;
let playheadFrame;

const getSpan = () =>
  state.editing && getCueSpans(getOpenSentences(), getOpenEntry().duration)[state.editing.index];
const toPercent = (seconds) => `${(100 * (seconds - view.start)) / (view.end - view.start)}%`;

function getPointerSeconds({ clientX }) {
  const { left, width } = track.getBoundingClientRect();
  const fraction = Math.min(Math.max((clientX - left) / width, 0), 1);
  return Math.round(100 * (view.start + fraction * (view.end - view.start))) / 100;
}

function nudge(edge, direction, { shiftKey }) {
  const seconds = getSpan()[edge] + direction * (shiftKey ? FINE_NUDGE_SECONDS : NUDGE_SECONDS);
  moveCueEdge(state.editing.index, edge, seconds);
}

/** Focus the handle of the cue's start. */
export const focusTiming = () => panel.querySelector(".handle").focus();

for (const handle of panel.querySelectorAll(".handle")) {
  const { edge } = handle.dataset;
  let grabOffset = 0; // seconds from the pointer to the edge
  handle.onpointerdown = (event) => {
    handle.setPointerCapture(event.pointerId);
    grabOffset = getSpan()[edge] - getPointerSeconds(event);
    isDragging = true;
  };
  handle.onpointermove = (event) => {
    if (isDragging && getSpan())
      moveCueEdge(state.editing.index, edge, getPointerSeconds(event) + grabOffset);
  };
  handle.onlostpointercapture = () => {
    isDragging = false;
    if (getSpan()) drawSpan(getSpan());
  };
  handle.onkeydown = (event) => {
    if (!ARROW_DIRECTIONS[event.key]) return;
    event.preventDefault();
    event.stopPropagation();
    nudge(edge, ARROW_DIRECTIONS[event.key], event);
  };
}
for (const button of panel.querySelectorAll("[data-direction]")) {
  const { edge } = button.closest("[data-edge]").dataset;
  button.onclick = (event) => nudge(edge, Number(button.dataset.direction), event);
}
canvas.onclick = (event) => playExcerpt(getPointerSeconds(event), view.end);
panel.querySelector(".play-cue").onclick = () => playExcerpt(getSpan().start, getSpan().end);
panel.querySelector(".reset").onclick = () => resetCue(state.editing.index);

const drawWaveform = drawOnChange(
  () => [state.waveforms[state.openId]?.peaks, view, canvas.clientWidth],
  (peaks, { start, end }) => {
    const width = (canvas.width = Math.round(canvas.clientWidth * devicePixelRatio));
    const height = (canvas.height = Math.round(canvas.clientHeight * devicePixelRatio));
    if (!peaks) return;
    const getPeakIndex = (x) => Math.floor(PEAKS_PER_SECOND * (start + ((end - start) * x) / width));
    const levels = Array.from({ length: width }, (_, x) => {
      const firstIndex = getPeakIndex(x);
      if (firstIndex < 0) return 0;
      return Math.max(0, ...peaks.subarray(firstIndex, Math.max(getPeakIndex(x + 1), firstIndex + 1))) ** 2;
    });
    const scale = (0.9 * height) / Math.max(...levels, 1);
    const context = canvas.getContext("2d");
    context.fillStyle = getComputedStyle(canvas).color;
    levels.forEach((level, x) => {
      const barHeight = Math.max(level * scale, 1);
      context.fillRect(x, (height - barHeight) / 2, 1, barHeight);
    });
  },
);

function drawPlayhead() {
  cancelAnimationFrame(playheadFrame);
  const { currentTime, paused } = getActiveMedia();
  const playhead = panel.querySelector(".playhead");
  playhead.hidden = paused;
  playhead.style.left = toPercent(currentTime);
  if (panel.isConnected && !paused) playheadFrame = requestAnimationFrame(drawPlayhead);
}
addEventListener("play", drawPlayhead, { capture: true });

function drawSpan(span) {
  const { session } = state.editing;
  const isNearEdge = span.start < view.start + NUDGE_SECONDS || span.end > view.end - NUDGE_SECONDS;
  if (view.session !== session || (isNearEdge && !isDragging)) {
    view = { start: span.start - MARGIN_SECONDS, end: span.end + MARGIN_SECONDS, session };
    isDragging = false;
  }
  track.style.setProperty("--start", toPercent(span.start));
  track.style.setProperty("--end", toPercent(span.end));
  for (const edge of ["start", "end"]) {
    const [handle, text] = [
      panel.querySelector(`.handle[data-edge=${edge}]`),
      formatPreciseClock(span[edge]),
    ];
    handle.setAttribute("aria-valuemax", view.end);
    handle.setAttribute("aria-valuenow", span[edge]);
    handle.setAttribute("aria-valuetext", text);
    setText(panel.querySelector(`[data-edge=${edge}] output`), text);
  }
  drawWaveform();
}

const drawLanguage = drawOnChange(
  () => [state.language],
  () => localizeElement(panel),
);

/** Show the panel at the end of `editor`, if it is switched on and the edited sentence has words. */
export function drawTiming(editor) {
  const span = state.showsTiming && getSpan();
  if (!span) return panel.remove();
  if (!panel.parentNode) editor.append(panel);
  loadPeaks(state.openId);
  drawLanguage();
  drawSpan(span);
  drawPlayhead();
  const { peaks, isLoading } = state.waveforms[state.openId] ?? {};
  setText(
    panel.querySelector(".waveform p"),
    peaks ? "" : translate(isLoading ? "loadingWaveform" : "noWaveform"),
  );
  const { cueStart, cueEnd } = getOpenSentences()[state.editing.index];
  setEnabled(panel.querySelector(".reset"), cueStart !== undefined || cueEnd !== undefined);
}
