// Conversion of a corrected transcript to the server's JSON and to the formats that need no server.

import { getWords, isConfirmed, joinWords } from "./corrections.js";
import { formatTimestamp, splitAtGaps } from "./gaps.js";
import { groupParagraphs } from "./paragraphs.js";
import { listSentences } from "./sentences.js";
import { getCueSpans, getTimedSentences } from "./timeline.js";

const PERSIAN_NUMBER = new Intl.NumberFormat("fa");

/** Return a speaker's default name. Like the transcript, it is Persian in either interface language. */
export const getDefaultSpeakerName = (speaker) =>
  typeof speaker === "number" ? `گوینده ${PERSIAN_NUMBER.format(speaker)}` : speaker;

const resolveSpeaker = ({ speakerNames }, speaker) =>
  (Object.hasOwn(speakerNames, speaker) && speakerNames[speaker]) || speaker;

export const getSpeakerName = (entry, speaker) => getDefaultSpeakerName(resolveSpeaker(entry, speaker));

/** Return the speakers in order of appearance. Each is a number, or a name from the server. */
export const getSpeakers = (sentences) =>
  [...new Set(sentences.map((sentence) => sentence.speaker))].filter((speaker) => speaker !== undefined);

/** Return the non-empty sentences of `records` as the `segments` of the server's JSON. */
export function buildSegments(entry, records) {
  const sentences = listSentences(records);
  const spans = getCueSpans(sentences, entry.duration);
  return getTimedSentences(sentences, entry.duration).flatMap((timedWords, index) => {
    if (!timedWords.length) return [];
    const sentence = sentences[index];
    const words = timedWords.map(({ text, start, end, confidence, alternatives, position }) => {
      const word = getWords(sentence)[position];
      return { text, start, end, confidence: isConfirmed(word, sentence) ? 1 : confidence, alternatives };
    });
    return {
      speaker: resolveSpeaker(entry, sentence.speaker),
      lines: sentence.lines,
      cue_index: sentence.cueIndex,
      has_fixed_start: sentence.cueStart !== undefined || undefined,
      has_fixed_end: sentence.cueEnd !== undefined || undefined,
      words: fitWords(words, spans[index]),
    };
  });
}

/** Clamp the times of `words` to `start`..`end`, and extend the first and last word to those limits. */
function fitWords(words, { start, end }) {
  const clamp = (seconds) => Math.min(Math.max(seconds, start), end);
  return words.map((word, position) => ({
    ...word,
    start: position ? clamp(word.start) : start,
    end: position < words.length - 1 ? clamp(word.end) : end,
  }));
}

/** Return the transcript in the server's JSON format. */
export function buildTranscript(entry, records) {
  const { foreign, unspoken, unmatched, damaged } = entry.omitted ?? {};
  return {
    path: entry.name,
    duration: entry.duration,
    foreign_speech: foreign,
    unspoken_text: unspoken,
    unmatched_speech: unmatched,
    damaged_audio: damaged,
    error: entry.damage ?? (entry.finished ? undefined : "unfinished"),
    segments: buildSegments(entry, records),
    subtitle_file: entry.subtitleFile,
  };
}

const getSegmentText = (segment) => joinWords(segment.words);
const addSpeakerLabel = (speaker, text) => (speaker ? `${getDefaultSpeakerName(speaker)}: ${text}` : text);

/** Format one sentence or gap mark per line. */
export const formatPlainText = (transcript) =>
  splitAtGaps(removeMonologueLabel(transcript))
    .flatMap((part) => (Array.isArray(part) ? part.map((segment) => formatTurn([segment])) : part))
    .map((line) => `${line}\n`)
    .join("");

/** Format a title and paragraphs, each prefixed with its start time. A gap mark is a paragraph of its own. */
export function formatTimedText(transcript) {
  const paragraphs = splitAtGaps(removeMonologueLabel(transcript)).flatMap((part) =>
    Array.isArray(part) ? formatParagraphs(part) : part,
  );
  return [formatTitle(transcript), ...paragraphs].map((paragraph) => `${paragraph}\n`).join("\n");
}

/** Format the title as fa_eg2/formats/titles.py does, so that `align` and `score` recognize and skip it. */
function formatTitle({ path, duration = 0, segments }) {
  const seconds = Math.max(duration, segments.at(-1)?.words.at(-1).end ?? 0);
  return `رونوشت ${path} (مدت ${formatTimestamp(seconds)})`;
}

const formatTurn = (segments) => addSpeakerLabel(segments[0].speaker, segments.map(getSegmentText).join(" "));

const formatParagraphs = (segments) =>
  groupParagraphs(segments).map((indices) => {
    const paragraph = indices.map((index) => segments[index]);
    return `[${formatTimestamp(paragraph[0].words[0].start)}] ${formatTurn(paragraph)}`;
  });

/** Remove the speaker if all segments have the same one and it has no name. */
function removeMonologueLabel(transcript) {
  const speakers = [...new Set(transcript.segments.map((segment) => segment.speaker))];
  if (speakers.length !== 1 || typeof speakers[0] !== "number") return transcript;
  return { ...transcript, segments: transcript.segments.map(({ words }) => ({ words })) };
}

/**
 * Format SRT with one cue per sentence, regardless of length, and no speaker labels.
 * `formatLine` maps each cue's escaped text to its line.
 */
export function formatSentenceSrt(segments, formatLine = (text) => text) {
  const cues = segments.map((segment, index) => {
    const times = `${formatTimecode(segment.words[0].start)} --> ${formatTimecode(segment.words.at(-1).end)}`;
    const text = getSegmentText(segment).replace(/[<>{}]/g, (sign) => "‹›｛｝"["<>{}".indexOf(sign)]);
    return `${index + 1}\n${times}\n${formatLine(text)}\n\n`;
  });
  return cues.join("");
}

const formatTimecode = (seconds) =>
  new Date(Math.round(seconds * 1000)).toISOString().slice(11, 23).replace(".", ",");
