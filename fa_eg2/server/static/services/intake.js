// Importing selected or dropped files: recordings are queued, directories and zips expanded, backups restored.
// A file that fails is listed in the queue with its error, and does not affect the others.

import { Failure, toNotice } from "../lib/failure.js";
import { listZipMembers } from "../lib/zip.js";
import { listEntries } from "../state/library.js";
import { setNotice } from "../state/store.js";
import { findBackupAudio, isBackup, parseBackup, restoreBackup } from "./backup.js";
import { acknowledgeFailures, addFailedJob, enqueueJobs, openResult } from "./queue.js";

// `File.type` comes from the operating system, which may not register these extensions.
const MEDIA_EXTENSION =
  /\.(3g[2p]|aac|ac3|aiff?|amr|ape|asf|avi|awb|caf|flac|flv|m2?ts|m4[abv]|mk[av]|mov|mp[2-4]|mpe?g|og[agv]|opus|ts|vob|wav|webm|wm[av])$/i;
const MAX_ZIP_DEPTH = 2;

export const isMedia = (file) => /^(audio|video)\//.test(file.type) || MEDIA_EXTENSION.test(file.name);
const isZip = (file) => /\.zip$/i.test(file.name);
const isHidden = (path) => /\/\.[^/]|(^|\/)__MACOSX\/|^\.[^/]*$/.test(path);
const getParentPath = (path) => path.slice(0, path.lastIndexOf("/") + 1);
const compareByPath = (a, b) => a.path.localeCompare(b.path, undefined, { numeric: true });

/** Import the files of one selection. `sources` is as for `importSources`. */
export function importFiles(sources) {
  acknowledgeFailures();
  return importSources(sources);
}

/**
 * Every `selected` File is tried. Of the `nested` {path, file} items from directories, and of the members of zips,
 * only media are queued.
 */
async function importSources({ selected = [], nested = [], hasDirectory = false }) {
  setNotice("source");
  const report = { failureCount: 0, duplicateCount: 0, restoredIds: [] };
  const items = await expandZips(
    [
      ...selected.map((file) => ({ path: file.name, file, isSelected: true })),
      ...nested.filter(({ path }) => !isHidden(path)).sort(compareByPath),
    ],
    report,
  );
  const otherItems = await restoreBackups(items, report);
  const { restoredIds, duplicateCount, failureCount } = report;
  const recordings = otherItems.filter(
    ({ file, isSelected }) => isMedia(file) || (isSelected && !restoredIds.length),
  );
  enqueueJobs(recordings.map(({ file }) => ({ file })));
  const skippedCount = otherItems.length - recordings.length;
  if (duplicateCount)
    setNotice("source", { code: "alreadyRestored", values: { count: duplicateCount }, isInfo: true });
  const newestEntry = listEntries().find((entry) => restoredIds.includes(entry.id));
  if (newestEntry) return openResult(newestEntry.id);
  if (!recordings.length && !failureCount && (hasDirectory || selected.length))
    setNotice("source", { code: "noRecordings" });
  else if (skippedCount)
    setNotice("source", { code: "skipped", values: { count: skippedCount }, isInfo: true });
}

function reportFailure(report, name, failure) {
  report.failureCount++;
  addFailedJob(name, failure);
}

/** Replace each zip among `items` by its members. Each zip gets a distinct parent path, even if names repeat. */
async function expandZips(items, report, depth = 0) {
  const expanded = [];
  for (const [index, item] of items.entries()) {
    if (!isZip(item.file) || depth === MAX_ZIP_DEPTH) {
      expanded.push([item]);
      continue;
    }
    const reportBadZip = (name) => reportFailure(report, name, new Failure("badZip"));
    const members = (await listZipMembers(item.file).catch(() => reportBadZip(item.file.name))) ?? [];
    const extracted = [];
    for (const { path, extract } of members.filter((member) => !isHidden(member.path)).sort(compareByPath)) {
      const file = await extract().catch(() => reportBadZip(`${item.file.name}/${path}`));
      if (file) extracted.push({ path: `${item.path} ${index}/${path}`, file });
    }
    expanded.push(await expandZips(extracted, report, depth + 1));
  }
  return expanded.flat();
}

/** Restore each backup among `items` with the audio in its directory, and return the unused items. */
async function restoreBackups(items, report) {
  const [filesByDirectory, usedFiles] = [new Map(), new Set()];
  for (const { path, file } of items) {
    if (!filesByDirectory.has(getParentPath(path))) filesByDirectory.set(getParentPath(path), []);
    filesByDirectory.get(getParentPath(path)).push(file);
  }
  for (const { path, file } of items.filter((item) => isBackup(item.path))) {
    usedFiles.add(file);
    try {
      const backup = await parseBackup(file);
      const audioFile = await findBackupAudio(backup, file, filesByDirectory.get(getParentPath(path)));
      const { id, isDuplicate } = await restoreBackup(backup, audioFile);
      usedFiles.add(audioFile);
      report.restoredIds.push(id);
      if (isDuplicate) report.duplicateCount++;
    } catch (error) {
      reportFailure(report, file.name, toNotice(error));
    }
  }
  return items.filter(({ file }) => !usedFiles.has(file));
}

/** `transfer.items` is valid only during the drop event, so it is read before the first await. */
export async function importDrop(transfer) {
  acknowledgeFailures(); // before `listFiles`, whose failures belong to this drop
  const items = [...transfer.items]
    .filter((item) => item.kind === "file")
    .map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  const directories = items.map(([entry]) => entry).filter((entry) => entry?.isDirectory);
  const selected = items.filter(([entry]) => !entry?.isDirectory).map(([, file]) => file);
  // The root is named by its index, since two dropped directories may have the same name.
  const nested = await Promise.all(directories.map((entry, index) => listFiles(entry, String(index))));
  await importSources({ selected, nested: nested.flat(), hasDirectory: directories.length > 0 });
}

async function listFiles(entry, path) {
  if (isHidden(path)) return [];
  try {
    if (entry.isFile) return [{ path, file: await new Promise((...callbacks) => entry.file(...callbacks)) }];
    const [reader, children] = [entry.createReader(), []];
    const readBatch = () => new Promise((...callbacks) => reader.readEntries(...callbacks));
    for (let batch; (batch = await readBatch()).length;) children.push(...batch);
    return (await Promise.all(children.map((child) => listFiles(child, `${path}/${child.name}`)))).flat();
  } catch {
    addFailedJob(entry.name, new Failure("unreadableFile"));
    return [];
  }
}
