// The open transcript's header: name, status, toolbar and the list of omitted parts.

import { formatClock, formatNumber, translate } from "../i18n/localize.js";
import { countFailedJobs, enqueueJobs } from "../services/queue.js";
import { getActivity } from "../state/activity.js";
import { getOpenHistory } from "../state/history.js";
import * as library from "../state/library.js";
import { getOpenEntry, getOpenSentences, state, updateState } from "../state/store.js";
import { normalizeText } from "../text/corrections.js";
import { addDirectionMarksToName } from "../text/direction.js";
import { $, createElement, drawOnChange, setEnabled, setText } from "./dom.js";
import { describeStatus } from "./library.js";

const getOpenFile = () => state.audio[state.openId]?.file;

$("back").onclick = () => updateState({ screen: "files" });
$("retranscribe").onclick = async () => {
  const { id, name } = getOpenEntry();
  const { file } = await library.loadAudio(id);
  if (file) enqueueJobs([{ file, name: name.replace(/ \(\d+\)$/, "") }]);
};
$("resume").onclick = () =>
  enqueueJobs([{ file: getOpenFile(), name: getOpenEntry().name, id: state.openId }]);

$("name").onclick = () => ($("new-name").value = getOpenEntry().name);
$("rename-dialog").onsubmit = () =>
  library.updateTranscript(state.openId, {
    entry: { name: normalizeText($("new-name").value) || getOpenEntry().name },
  });

const drawOmitted = drawOnChange(
  () => [JSON.stringify(getOpenEntry().omitted ?? {}), state.language],
  () => {
    const { foreign = [], unmatched = [], unspoken = [] } = getOpenEntry().omitted ?? {};
    const describeSpans = (key, list) =>
      list.map(({ start, end }) => translate(key, { start: formatClock(start), end: formatClock(end) }));
    const lines = [
      ...describeSpans("foreign", foreign),
      ...describeSpans("unmatched", unmatched),
      ...unspoken.map((text) => translate("unspoken", { text })),
    ];
    $("omitted").hidden = !lines.length;
    $("omitted").querySelector("summary").textContent = translate("omitted", { count: lines.length });
    $("omitted")
      .querySelector("ul")
      .replaceChildren(...lines.map((textContent) => createElement("li", { textContent })));
  },
);

/** Return the message key for a finished, unedited transcript. It is "done" only once it is stored. */
function getCompletionKey({ id }, sentences) {
  if (state.unsavedIds[id]) return state.notices.storage ? "unsaved" : "saving";
  return sentences.length ? "done" : "silent";
}

export function draw() {
  const [entry, sentences, isIdle] = [getOpenEntry(), getOpenSentences(), !getActivity(state.openId)];
  $("welcome").hidden = Boolean(entry);
  $("result").hidden = !entry;
  if (!entry)
    return document.querySelector("#downloads[open], #rename-dialog[open], #speaker[open]")?.close();
  setText($("name").firstElementChild, addDirectionMarksToName(entry.name));
  setText($("status"), describeStatus(entry) || translate(getCompletionKey(entry, sentences)));
  setText($("failure-count"), countFailedJobs() ? formatNumber(countFailedJobs()) : "");
  setEnabled($("undo"), getOpenHistory().undoStack.length);
  setEnabled($("redo"), getOpenHistory().redoStack.length);
  setEnabled($("retranscribe"), isIdle && getOpenFile());
  $("how-to").hidden = !sentences.length || !isIdle;
  $("unfinished").hidden = entry.finished || !isIdle;
  setText(
    $("unfinished").firstElementChild,
    translate("unfinishedAt", { time: formatClock(sentences.at(-1)?.words.at(-1).end ?? 0) }),
  );
  $("resume").hidden = !getOpenFile();
  drawOmitted();
}
