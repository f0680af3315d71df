// The search box over all transcripts, and its hits, which replace the list of transcripts.

import { formatClock, translate } from "../i18n/localize.js";
import { closeLibrarySearch, searchLibrary } from "../services/library-search.js";
import * as library from "../state/library.js";
import { state, updateState } from "../state/store.js";
import { addDirectionMarks } from "../text/direction.js";
import { getHitContext } from "../text/hits.js";
import { $, cloneTemplate, createKeyedList, drawOnChange, setText } from "./dom.js";
import { finishEditing } from "./editor.js";
import { isReadyToPlay } from "./media.js";
import { playFrom } from "./player.js";

let pendingHit; // the clicked hit, until its audio is ready to play

const input = $("library-query");
const getContext = (hit) => getHitContext(state.sentences[hit.id] ?? [], state.entries[hit.id].duration, hit);

$("library-search").onsubmit = (event) => {
  event.preventDefault();
  if (input.value.trim()) searchLibrary(input.value);
};
input.oninput = () => input.value.trim() || closeLibrarySearch();
$("close-library-search").onclick = () => {
  input.value = "";
  closeLibrarySearch();
};

async function openHit(hit) {
  finishEditing();
  await library.openTranscript(hit.id);
  const { word } = getContext(hit);
  pendingHit = hit;
  updateState({
    cursor: word ? { index: word.index, position: word.position, reveal: true } : null,
    showsAlternatives: false,
  });
}

function createHitNode(hit) {
  const node = cloneTemplate("hit");
  const { before, text, after } = getContext(hit);
  const mark = node.querySelector("mark");
  mark.textContent = addDirectionMarks(text || "…");
  mark.before(addDirectionMarks(before), " ");
  mark.after(" ", addDirectionMarks(after));
  node.querySelector("button").onclick = () => openHit(hit);
  return node;
}

function drawHit(node, { id, start }) {
  setText(node.querySelector("bdi"), addDirectionMarks(state.entries[id].name));
  setText(node.querySelector("time"), formatClock(start));
}

const drawHitList = createKeyedList($("hits"), (hit) => hit, createHitNode, drawHit);

function describeSearch({ isRunning, progress, textOnlyCount, failure }, count) {
  if (isRunning) return progress ? translate("indexing", progress) : translate("searching");
  return [
    translate(count ? "hitCount" : "noHits", { count }),
    failure && translate(failure.code),
    textOnlyCount && translate("searchedTextOnly", { count: textOnlyCount }),
  ]
    .filter(Boolean)
    .join(" ");
}

const drawSearch = drawOnChange(
  () => [state.librarySearch, state.entries, state.language],
  (search) => {
    const hits = search?.hits.filter((hit) => state.entries[hit.id]) ?? [];
    $("entries").hidden = Boolean(search);
    $("close-library-search").hidden = $("search-status").hidden = !search;
    $("index-progress").hidden = !search?.progress;
    if (search?.progress) $("index-progress").value = (search.progress.current - 1) / search.progress.count;
    setText($("search-status"), search ? describeSearch(search, hits.length) : "");
    drawHitList(hits);
  },
);

export function draw() {
  drawSearch();
  if (pendingHit?.id !== state.openId) pendingHit = undefined;
  if (!pendingHit || !isReadyToPlay()) return;
  playFrom(pendingHit.start);
  pendingHit = undefined;
}
