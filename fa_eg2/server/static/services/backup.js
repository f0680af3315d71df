// Backups: transcripts and audio in a zip or a directory, which the page restores and `fa-eg2 finetune` accepts.
// Each transcript has three members: talk.EXT, talk.srt, and talk.fa-eg2, the JSON of its stored records.

import { isSameFile } from "../lib/checksum.js";
import { Failure } from "../lib/failure.js";
import { createZip } from "../lib/zip.js";
import * as library from "../state/library.js";
import { state } from "../state/store.js";
import { buildSegments, formatSentenceSrt } from "../text/documents.js";
import { hasEqualFields } from "../text/sentences.js";

const FORMAT_VERSION = 2; // version 1 lacks only optional fields, and is read unchanged
const SUFFIX = ".fa-eg2";
const [MAX_STEM_LENGTH, MAX_STEM_BYTES] = [100, 200];
const DEVICE_NAME = /^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³])(?= *(\.|$))/i;

export const isBackup = (name) => name.endsWith(SUFFIX);

/** Return `name` without its extension, as a file name that is valid on every platform. */
export function getFileStem(name) {
  const stem = name
    .replace(/\.[a-z]\w{1,4}(?=( \(\d+\))?$)|\.3gp$/i, "")
    .replace(/[<>:"/\\|?*\p{Cc}\p{Cs}]/gu, "-")
    .replace(/^[. ]+/, "")
    .replace(DEVICE_NAME, "$1-");
  const { read } = new TextEncoder().encodeInto(stem, new Uint8Array(MAX_STEM_BYTES));
  return (
    [...stem.slice(0, read)]
      .slice(0, MAX_STEM_LENGTH)
      .join("")
      .replace(/[. ]+$/, "") || "transcript"
  );
}

const getAudioSuffix = ({ media }) => media.name.match(/\.(?!srt$)\w{1,5}$/i)?.[0] ?? ".wav";

/** Return the contents of a transcript's text members, and the suffix of its audio member. */
export function serializeTranscript(entry, sentences, stem) {
  const audioSuffix = getAudioSuffix(entry);
  return {
    audioSuffix,
    record: JSON.stringify({
      format_version: FORMAT_VERSION,
      audioName: stem + audioSuffix,
      entry,
      sentences,
    }),
    subtitles: formatSentenceSrt(buildSegments(entry, sentences)),
  };
}

/** Return the zip, and the number of its transcripts that have no stored audio. */
export async function createBackup(ids) {
  const [files, usedStems] = [[], new Set()];
  let missingAudioCount = 0;
  for (const id of ids) {
    const [entry, sentences, { file }] = [
      state.entries[id],
      await library.loadSentences(id),
      await library.loadAudio(id),
    ];
    let stem = getFileStem(entry.name);
    for (let copyNumber = 2; usedStems.has(stem.toLowerCase()); copyNumber++)
      stem = `${getFileStem(entry.name)} (${copyNumber})`;
    usedStems.add(stem.toLowerCase());
    const { audioSuffix, record, subtitles } = serializeTranscript(entry, sentences, stem);
    if (file) files.push(new File([file], stem + audioSuffix));
    else missingAudioCount++;
    files.push(new File([subtitles], `${stem}.srt`), new File([record], stem + SUFFIX));
  }
  return { blob: await createZip(files), missingAudioCount };
}

/** Parse and validate a `.fa-eg2` file, and return {audioName, entry, sentences}. */
export async function parseBackup(file) {
  const backup = await file
    .text()
    .then(JSON.parse)
    .catch(() => null);
  if (backup?.format_version > FORMAT_VERSION) throw new Failure("newerBackup");
  if (!isEntry(backup?.entry) || !Array.isArray(backup.sentences) || !backup.sentences.every(isSentence))
    throw new Failure("badBackup");
  return backup;
}

/** Return the audio of `backup` among `siblings`, the files in the same directory as its `recordFile`. */
export async function findBackupAudio({ audioName, entry }, recordFile, siblings) {
  // An archiver may have changed the encoding of both names, or the user may have renamed both files.
  const names = [recordFile.name.slice(0, -SUFFIX.length) + getAudioSuffix(entry), String(audioName)];
  const { size, checksum } = entry.media;
  if (checksum === undefined)
    return names
      .map((name) => siblings.find((file) => file.name.normalize() === name.normalize()))
      .find((file) => file && file.size === (size ?? file.size));
  const candidates = siblings.filter((file) => file.size === size);
  for (const file of [...candidates.filter(({ name }) => names.includes(name)), ...candidates])
    if (await isSameFile(entry.media, file)) return file;
  return undefined;
}

/** Add a backup's transcript, unless the list has an identical one. Return {id, isDuplicate}. */
export async function restoreBackup({ entry, sentences }, audioFile) {
  // An identical transcript is found synchronously with the insertion, so concurrent restores add only one.
  const listVersions = () => library.listEntries().filter((other) => other.created === entry.created);
  await library.waitUntilLoaded();
  for (const { id } of listVersions()) await library.loadSentences(id);
  const duplicate = listVersions().find((other) => hasSameContent(other, entry, sentences));
  const id = duplicate?.id ?? insertTranscript(entry, sentences);
  if (audioFile && !(duplicate && (await library.loadAudio(id)).file))
    await library.setAudio(id, "file", audioFile);
  return { id, isDuplicate: Boolean(duplicate) };
}

function insertTranscript(entry, sentences) {
  const isNewSource = /^\d[\da-z.-]{0,62}[\da-z]$/.test(entry.id) && !state.entries[entry.id];
  const restoredFrom = isNewSource ? { id: entry.id, revision: library.getRevision(entry) } : undefined;
  const id = library.createTranscript({ ...entry, restoredFrom });
  library.updateTranscript(id, { sentences: { ...sentences } });
  return id;
}

function hasSameContent(existingEntry, entry, sentences) {
  const existingSentences = state.sentences[existingEntry.id];
  return (
    hasEqualFields(existingEntry.media, entry.media) &&
    hasEqualFields(existingEntry.speakerNames, entry.speakerNames) &&
    existingSentences?.length === sentences.length &&
    sentences.every((sentence, index) => hasEqualFields(sentence, existingSentences[index]))
  );
}

const areStrings = (...values) => values.every((value) => typeof value === "string");
const isEntry = (entry) =>
  areStrings(entry?.name, entry?.media?.name) &&
  Number.isFinite(entry.created) &&
  Number.isSafeInteger(library.getRevision(entry)) &&
  entry.speakerNames;
const isWord = (word) => areStrings(word?.text) && Number.isFinite(word.start) && Number.isFinite(word.end);
const isSentence = (sentence) =>
  sentence?.words?.length > 0 &&
  sentence.words.every?.(isWord) &&
  areStrings(sentence.typed ?? "") &&
  (sentence.recognizedWords ?? []).every?.(isWord) &&
  (sentence.parts ?? []).every?.(isSentence);
