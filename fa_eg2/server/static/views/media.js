// The open transcript's media elements. The video element plays every file that the browser supports. For
// other files the server transcodes the audio, and the video track, if any, is synchronized with that copy.

import { isSameFile } from "../lib/checksum.js";
import * as api from "../services/api.js";
import { isServerProblem } from "../services/connection.js";
import { getActivity } from "../state/activity.js";
import * as library from "../state/library.js";
import { flushState, getOpenEntry, setNotice, state, updateState } from "../state/store.js";
import { $, bindFilePicker, drawOnChange } from "./dom.js";

const MAX_DRIFT_SECONDS = 0.2; // between the video track and the transcoded audio

export const [video, sound] = [$("video"), $("sound")];
let lacksSound = false; // whether the browser failed to decode the file's audio track

const getOpenAudio = () => state.audio[state.openId];
const isBeingRecorded = () => ["connecting", "listening"].includes(getActivity(state.openId)?.stage);

/** Return the element that plays the audio and provides the playback position. */
export const getActiveMedia = () => (sound.src ? sound : video);
export const isPlayable = () => Boolean(sound.src || (video.src && !lacksSound));

/** Unlike `isPlayable`, this is false until the browser has decoded the file's first frame. */
export const isReadyToPlay = () =>
  Boolean(sound.src) || (isPlayable() && video.readyState >= video.HAVE_CURRENT_DATA);

function setSource(media, blob) {
  URL.revokeObjectURL(media.src);
  media.removeAttribute("src");
  if (blob) media.src = URL.createObjectURL(blob);
  media.load();
}

/** Browsers raise no error for a video with an undecodable audio track, but omit the track. */
function hasAudioTrack() {
  if (video.mozHasAudio !== undefined) return video.mozHasAudio;
  if (video.webkitAudioDecodedByteCount > 0) return true; // Chromium updates it late, so 0 proves nothing
  if (!video.captureStream) return video.audioTracks?.length !== 0;
  const tracks = video.captureStream().getTracks();
  for (const track of tracks) track.stop();
  return tracks.some((track) => track.kind === "audio");
}

video.onloadeddata = () => {
  lacksSound = video.videoWidth > 0 && !hasAudioTrack();
  updateState({});
};
video.onerror = async () => {
  // If the selected file was moved, this replaces it with the stored copy, which resets `video.error`.
  await library.loadAudio(state.openId).catch(() => {});
  flushState();
  lacksSound = Boolean(video.error);
  updateState({});
};
sound.onerror = () => setNotice("player", { code: "unplayable" });
sound.onplay =
  sound.onpause =
  sound.ontimeupdate =
    () => {
      if (!video.videoWidth || video.error) return;
      if (Math.abs(video.currentTime - sound.currentTime) > MAX_DRIFT_SECONDS)
        video.currentTime = sound.currentTime;
      if (sound.paused) video.pause();
      else video.play().catch(() => {}); // rejects if pause() interrupts it
    };

bindFilePicker($("attach"), $("attached"), async ([file]) => {
  const { id, media } = getOpenEntry();
  const isSame = await isSameFile(media, file);
  setNotice("player", isSame ? undefined : { code: "otherFile", values: { name: media.name } });
  if (!isSame) return;
  library.setAudio(id, "file", file);
  library.updateTranscript(id, {}); // a new revision, so that the copy on disk gets the audio
});

let conversion = new AbortController();

async function convertSound(id, file) {
  const { signal } = conversion;
  setNotice("player", { code: "converting", isInfo: true });
  try {
    library.setAudio(id, "sound", await api.fetchPlayableSound(file, signal));
    setNotice("player");
  } catch (failure) {
    if (!signal.aborted && !(await isServerProblem(failure))) setNotice("player", { code: "unplayable" });
  }
}

const drawLoading = drawOnChange(
  () => [Boolean(getOpenEntry()) && !getOpenAudio() && !isBeingRecorded() && state.openId],
  (id) => id && library.loadAudio(id).catch(() => {}), // the storage notice reports the error
);

const drawFile = drawOnChange(
  () => [getOpenAudio()?.file],
  (file) => {
    lacksSound = false;
    setSource(video, file);
  },
);

const drawSound = drawOnChange(
  () => [getOpenAudio()?.sound],
  (blob) => {
    setSource(sound, blob);
    video.muted = Boolean(blob);
  },
);

const drawConversion = drawOnChange(
  () => [lacksSound && !getOpenAudio().sound && getOpenAudio().file, Boolean(state.server.problem)],
  (file, isServerDown) => {
    conversion.abort();
    conversion = new AbortController();
    if (file && isServerDown) setNotice("player", { code: "needsServerToPlay" });
    else if (file) convertSound(state.openId, file);
  },
);

export function draw() {
  drawLoading();
  drawFile();
  drawSound();
  drawConversion();
  $("picture").hidden = !video.src || !video.videoWidth || Boolean(video.error);
  $("player").hidden = !(getOpenAudio()?.file || getOpenAudio()?.sound);
  $("attach").hidden = !getOpenAudio() || Boolean(getOpenAudio().file) || Boolean(getActivity(state.openId));
}
