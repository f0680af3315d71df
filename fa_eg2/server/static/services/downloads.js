// Downloading the open transcript, with fallback formats for when the server is unavailable.

import { getOpenEntry, getOpenRecords, state } from "../state/store.js";
import { addDirectionMarks } from "../text/direction.js";
import { buildTranscript, formatPlainText, formatSentenceSrt, formatTimedText } from "../text/documents.js";
import * as api from "./api.js";
import { createBackup, getFileStem } from "./backup.js";

const OBJECT_URL_LIFETIME_MS = 60_000;

export const SUBTITLE_FORMATS = ["srt", "vtt", "ass"];

/**
 * `format` is "text", "timed", or a server format, and `options` are further fields for /export.
 * Return a notice if a fallback format was saved.
 */
export async function downloadTranscript(format, options) {
  const transcript = buildTranscript(getOpenEntry(), getOpenRecords());
  const stem = getFileStem(transcript.path);
  if (format === "text" || format === "timed")
    return saveFile((format === "text" ? formatPlainText : formatTimedText)(transcript), `${stem}.txt`);
  // Layout options would make the server rewrite an aligned subtitle file, instead of only re-timing it.
  if (format === transcript.subtitle_file?.format) options = { min_cue_gap: options.min_cue_gap };
  const file = state.server.problem
    ? undefined
    : await api.exportTranscript(format, { ...transcript, ...options }).catch(() => {});
  if (file) return saveFile(file, `${stem}.${format}`);
  const isSubtitles = SUBTITLE_FORMATS.includes(format);
  if (isSubtitles) saveFile(formatPlayerSrt(transcript.segments), `${stem}.srt`);
  else saveFile(formatTimedText(transcript), `${stem}.txt`);
  return { code: isSubtitles ? "plainSubtitles" : "plainDocument", clearsOnReconnect: true };
}

/** Players assume Windows-1256 without a byte order mark, and left-to-right lines without an embedding. */
const formatPlayerSrt = (segments) =>
  `\ufeff${formatSentenceSrt(segments, (text) => `\u202b${addDirectionMarks(text)}\u202c`)}`;

/** Return a notice if some transcripts were saved without audio. */
export async function downloadBackup(ids) {
  const { blob, missingAudioCount } = await createBackup(ids);
  saveFile(blob, `${ids.length === 1 ? getFileStem(state.entries[ids[0]].name) : "transcripts"}.zip`);
  return missingAudioCount ? { code: "withoutAudio", values: { count: missingAudioCount } } : undefined;
}

export const copyText = () =>
  navigator.clipboard.writeText(formatPlainText(buildTranscript(getOpenEntry(), getOpenRecords())));

function saveFile(content, name) {
  const link = document.createElement("a");
  link.download = name;
  link.href = URL.createObjectURL(new Blob([content]));
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), OBJECT_URL_LIFETIME_MS);
}
