// Entry point. services/ and user input update the state in state/store.js, and then every view draws it.
// A directory imports only from those after it: views, services, i18n, state, text, lib.

import { pollAccurateStatus } from "./services/accurate.js";
import { pollServer } from "./services/connection.js";
import { hasPendingCopies, startCopySync } from "./services/copies.js";
import { isQueueBusy, startQueue } from "./services/queue.js";
import { startActivitySync } from "./state/activity.js";
import { reconcileLocations } from "./state/cursor.js";
import * as library from "./state/library.js";
import { loadSettings, readPreference, setLanguage } from "./state/settings.js";
import { state, subscribe } from "./state/store.js";
import * as accurate from "./views/accurate.js";
import "./views/commands.js";
import { $, drawOnChange, localizeElement } from "./views/dom.js";
import * as downloads from "./views/downloads.js";
import * as editor from "./views/editor.js";
import * as find from "./views/find.js";
import { preserveFocus } from "./views/focus.js";
import * as heading from "./views/heading.js";
import * as librarySearch from "./views/library-search.js";
import * as libraryView from "./views/library.js";
import * as lowConfidence from "./views/low-confidence.js";
import * as media from "./views/media.js";
import * as navigation from "./views/navigation.js";
import * as notices from "./views/notices.js";
import * as player from "./views/player.js";
import * as progress from "./views/progress.js";
import * as scriptDialog from "./views/script-dialog.js";
import * as settings from "./views/settings.js";
import * as sources from "./views/sources.js";
import * as transcript from "./views/transcript.js";

// Views that measure or scroll come after views that change the layout.
const VIEWS = [
  navigation,
  sources,
  scriptDialog,
  settings,
  accurate,
  libraryView,
  progress,
  heading,
  downloads,
  media,
  player,
  librarySearch,
  notices,
  transcript,
  editor,
  find,
  lowConfidence,
];

const drawLanguage = drawOnChange(
  () => [state.language],
  (language) => {
    Object.assign(document.documentElement, { lang: language, dir: language === "fa" ? "rtl" : "ltr" });
    $("language").lang = language === "fa" ? "en" : "fa";
    localizeElement(document);
  },
);

function drawPage() {
  drawLanguage();
  document.body.dataset.screen = state.screen;
  for (const view of VIEWS) view.draw();
}

$("language").onclick = () => setLanguage($("language").lang);
addEventListener("click", ({ target }) => {
  $(target.closest("[data-opens]")?.dataset.opens)?.showModal();
  target.closest("[data-closes]")?.closest("dialog").close();
});
addEventListener("beforeunload", (event) => {
  if (state.recording || isQueueBusy() || library.hasUnsavedWork() || hasPendingCopies())
    event.preventDefault();
});

subscribe(reconcileLocations);
subscribe(() => preserveFocus(drawPage));
loadSettings();
startActivitySync();
startQueue();
startCopySync();
pollServer().then(pollAccurateStatus);
library.loadLibrary(readPreference("open"));
