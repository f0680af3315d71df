// The list of the user's transcripts.

import { describeActivity, formatDate, translate } from "../i18n/localize.js";
import { deleteTranscriptAndCopy, getTranscriptDirectory } from "../services/copies.js";
import { downloadBackup } from "../services/downloads.js";
import { getActivity } from "../state/activity.js";
import * as library from "../state/library.js";
import { state } from "../state/store.js";
import { addDirectionMarksToName } from "../text/direction.js";
import { $, cloneTemplate, createKeyedList, setText } from "./dom.js";
import { reportTask } from "./notices.js";

const listCorrectedEntries = () => library.listEntries().filter((entry) => entry.edited);

const backUpEntries = (entries) => reportTask("library", downloadBackup(entries.map((entry) => entry.id)));

$("back-up-all").onclick = () => backUpEntries(library.listEntries());
$("back-up-corrected").onclick = () => backUpEntries(listCorrectedEntries());

/** Return a transcript's status text, which is empty if it is finished, undamaged and unedited. */
export function describeStatus(entry) {
  const activity = getActivity(entry.id);
  if (activity) return describeActivity(activity);
  if (!entry.finished) return translate("unfinished");
  const keys = [
    entry.damage && (entry.damage === "cut_off" ? "cutOff" : "damaged"),
    entry.edited && "corrected",
  ];
  return keys
    .filter(Boolean)
    .map((key) => translate(key))
    .join(" — ");
}

function createEntryNode({ id }) {
  const node = cloneTemplate("entry");
  node.querySelector(".summary").onclick = () => library.openTranscript(id);
  node.querySelector(".delete").onclick = () => {
    const key = getTranscriptDirectory() ? "confirmDeleteWithCopy" : "confirmDelete";
    if (confirm(translate(key, { name: state.entries[id].name }))) deleteTranscriptAndCopy(id);
  };
  return node;
}

function drawEntry(node, entry) {
  const status = describeStatus(entry);
  const renderKey = [entry.name, status, entry.id === state.openId, state.language].join();
  if (renderKey === node.renderKey) return;
  node.renderKey = renderKey;
  node.setAttribute("aria-current", entry.id === state.openId);
  node.classList.toggle("damaged", Boolean(entry.damage));
  setText(node.querySelector("bdi"), addDirectionMarksToName(entry.name));
  setText(node.querySelector("small"), [formatDate(entry.created), status].filter(Boolean).join(" — "));
}

const drawEntries = createKeyedList($("entries"), (entry) => entry.id, createEntryNode, drawEntry);

export function draw() {
  const entries = library.listEntries();
  const directory = getTranscriptDirectory();
  $("library").hidden = !entries.length;
  $("storage-location").hidden = !state.server.info || !(directory || entries.length);
  setText($("storage-hint"), translate(directory ? "copiesHint" : "libraryHint"));
  setText($("transcript-directory"), directory ?? "");
  setText($("privacy"), translate(directory ? "privacyLocal" : "privacy"));
  $("back-up-corrected").hidden = [0, entries.length].includes(listCorrectedEntries().length);
  drawEntries(entries);
}
