// Playback controls, the cursor that tracks playback, and the subtitle overlay on video.

import { formatClock, formatNumber } from "../i18n/localize.js";
import { getOpenEntry, getOpenSentences, state, updateState } from "../state/store.js";
import { countCharacters, joinWords } from "../text/corrections.js";
import { addDirectionMarks } from "../text/direction.js";
import { buildTimeline, findWordAt, getCueSpans } from "../text/timeline.js";
import { $, drawOnChange, setEnabled, setText } from "./dom.js";
import { getActiveMedia, isPlayable, sound, video } from "./media.js";

const SPEEDS = [0.5, 0.75, 1, 1.25, 1.5, 1.75, 2];
const PREROLL_SECONDS = 0.15; // played before a word, so that its onset is not clipped
const [CONTEXT_BEFORE_SECONDS, CONTEXT_AFTER_SECONDS] = [0.8, 0.4]; // around a low-confidence word
const MAX_CUE_CHARACTERS = 80;
const CUE_HOLD_SECONDS = 0.5;

let excerptEnd = null; // set while an excerpt plays, during which the cursor does not move

const getTimeline = () => buildTimeline(getOpenSentences(), getOpenEntry()?.duration);
const getTimedWord = ({ index, position }) =>
  getTimeline().find((word) => word.index === index && word.position === position);

export const playFrom = (seconds, until = null) => playExcerpt(seconds - PREROLL_SECONDS, until);

/** Play from exactly `seconds`, and pause at `until` unless that is null. */
export function playExcerpt(seconds, until) {
  if (!isPlayable()) return;
  getActiveMedia().currentTime = Math.max(seconds, 0);
  excerptEnd = until;
  getActiveMedia()
    .play()
    .catch(() => {}); // rejects if pause() interrupts it
}

export function playWord(location) {
  const word = getTimedWord(location);
  if (word) playFrom(word.start);
}

export function playWordInContext(location) {
  const word = getTimedWord(location);
  if (word) playFrom(word.start - CONTEXT_BEFORE_SECONDS, word.end + CONTEXT_AFTER_SECONDS);
}

export const pause = () => getActiveMedia().pause();

export function togglePlaying() {
  if (!getActiveMedia().paused) return pause();
  updateState({ showsAlternatives: false });
  playFrom(getActiveMedia().ended ? 0 : getActiveMedia().currentTime + PREROLL_SECONDS);
  moveCursor(true);
}

/** Seek to a word without changing the paused state. */
export function seekToWord(location) {
  const word = getTimedWord(location) ?? getOpenSentences()[location.index].words[0];
  if (isPlayable()) getActiveMedia().currentTime = Math.max(word.start - PREROLL_SECONDS, 0);
}

export const skip = (seconds) => seek(getActiveMedia().currentTime + seconds);

export function changeSpeed(step) {
  $("speed").selectedIndex = Math.min(Math.max($("speed").selectedIndex + step, 0), SPEEDS.length - 1);
  $("speed").onchange();
}

function seek(seconds) {
  if (!isPlayable()) return;
  getActiveMedia().currentTime = Math.max(seconds, 0);
  excerptEnd = null;
  updateState({ showsAlternatives: false });
  moveCursor(true);
}

function moveCursor(reveal) {
  const word = findWordAt(getTimeline(), getActiveMedia().currentTime + PREROLL_SECONDS + 0.01);
  if (!word || (!reveal && word.index === state.cursor?.index && word.position === state.cursor.position))
    return;
  updateState({
    cursor: { index: word.index, position: word.position, reveal: reveal && !state.editing },
    showsAlternatives: false,
  });
}

/** Runs on every animation frame, since `timeupdate` fires at about 4 Hz, too slow for short words. */
function trackPlayback() {
  if (getActiveMedia().paused) return;
  if (excerptEnd === null) moveCursor(false);
  else if (getActiveMedia().currentTime >= excerptEnd) pause();
  cancelAnimationFrame(trackPlayback.frame);
  trackPlayback.frame = requestAnimationFrame(trackPlayback);
}

/** Return the part of the sentence at `seconds` that fits in two subtitle lines. */
function getCueText(seconds) {
  const sentences = getOpenSentences();
  const spans = getCueSpans(sentences, getOpenEntry()?.duration);
  const index = spans.findLastIndex((span) => span && span.start <= seconds + PREROLL_SECONDS);
  if (index < 0 || seconds > (sentences[index].cueEnd ?? spans[index].end + CUE_HOLD_SECONDS)) return "";
  const words = getTimeline().filter((word) => word.index === index);
  const position = findWordAt(words, seconds + PREROLL_SECONDS)?.position ?? 0;
  const wordsPerCue = Math.ceil(words.length / Math.ceil(countCharacters(words) / MAX_CUE_CHARACTERS));
  return addDirectionMarks(joinWords(words.slice(position - (position % wordsPerCue)).slice(0, wordsPerCue)));
}

function drawPosition() {
  const { currentTime, duration, paused } = getActiveMedia();
  const length = Number.isFinite(duration) ? duration : (getOpenEntry()?.duration ?? 0);
  Object.assign($("position"), { max: length, value: currentTime });
  $("play").classList.toggle("playing", !paused);
  setText($("time"), `${formatClock(currentTime)} / ${formatClock(length)}`);
  if (!$("picture").hidden) setText($("cue"), getCueText(currentTime));
}

for (const media of [video, sound]) {
  for (const type of ["timeupdate", "durationchange", "play", "pause", "emptied"])
    media.addEventListener(type, drawPosition);
  media.addEventListener("play", trackPlayback);
}
video.onclick = togglePlaying;
$("position").oninput = () => seek($("position").valueAsNumber);
$("speed").onchange = () => {
  for (const media of [video, sound])
    media.playbackRate = media.defaultPlaybackRate = Number($("speed").value);
};

const drawSpeeds = drawOnChange(
  () => [state.language],
  () => {
    const createOption = (speed) =>
      new Option(`${formatNumber(speed)}×`, speed, false, speed === video.defaultPlaybackRate);
    $("speed").replaceChildren(...SPEEDS.map(createOption));
  },
);

export function draw() {
  setEnabled($("play"), isPlayable());
  drawSpeeds();
  drawPosition();
}
