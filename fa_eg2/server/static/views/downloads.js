// The download dialog, with its settings for subtitles and Word.

import { formatNumber, parseNumber, translate } from "../i18n/localize.js";
import { Failure } from "../lib/failure.js";
import { copyText, downloadBackup, downloadTranscript, SUBTITLE_FORMATS } from "../services/downloads.js";
import { setExportSetting } from "../state/settings.js";
import { getOpenEntry, getOpenSentences, setNotice, state } from "../state/store.js";
import { getSpeakers } from "../text/documents.js";
import { $, drawOnChange, setText } from "./dom.js";
import { reportTask } from "./notices.js";

// They are text inputs, since a number input rejects the digits of a Persian keyboard.
const subtitleInputs = [...$("subtitle-settings").querySelectorAll("input")];

/** Return the subtitle settings as fields for /export. Throw a Failure that names a setting out of range. */
function readSubtitleOptions() {
  const entries = subtitleInputs.map((input) => {
    const limits = state.server.info?.subtitle_options[input.name];
    if (!limits || !input.value.trim()) return [input.name, undefined];
    const [value, isInteger] = [parseNumber(input.value), input.inputMode === "numeric"];
    if (value >= limits.minimum && value <= limits.maximum && (!isInteger || Number.isInteger(value)))
      return [input.name, value];
    $("subtitle-settings").open = true;
    input.focus();
    const name = input.labels[0].textContent.trim();
    throw new Failure(isInteger ? "integerOutOfRange" : "numberOutOfRange", "", { name, ...limits });
  });
  return Object.fromEntries(entries);
}

async function downloadFormat(format) {
  const options = SUBTITLE_FORMATS.includes(format)
    ? readSubtitleOptions()
    : { highlight: $("highlight").checked };
  return downloadTranscript(format, options);
}

/** Close the dialog when `task` completes, unless it returns a notice. */
async function runDownload(task) {
  if (!(await reportTask("download", task))) $("downloads").close();
}

for (const button of document.querySelectorAll("[data-format]"))
  button.onclick = () => runDownload(downloadFormat(button.dataset.format));
$("back-up").onclick = () => runDownload(downloadBackup([state.openId]));
$("copy").onclick = () => runDownload(copyText().then(() => ({ code: "copied", isInfo: true })));
$("copy").hidden = !navigator.clipboard; // undefined outside secure contexts
$("download").onclick = () => ($("as-rttm").hidden = !getSpeakers(getOpenSentences()).length);
$("downloads").onclose = () => setNotice("download");

$("highlight").onchange = () => setExportSetting("highlight", String($("highlight").checked));
for (const input of subtitleInputs) {
  input.oninput = () => {
    setExportSetting(input.name, input.value);
    setNotice("download");
  };
}

export const draw = drawOnChange(
  () => [state.exportSettings, state.server.info, getOpenEntry()?.subtitleFile?.format, state.language],
  (settings, info, sourceFormat) => {
    $("highlight").checked = settings.highlight !== "false";
    for (const input of subtitleInputs) {
      if (input.value !== settings[input.name]) input.value = settings[input.name];
      input.placeholder = info ? formatNumber(info.subtitle_options[input.name].default) : "";
    }
    const changedCount = subtitleInputs.filter((input) => input.value.trim()).length;
    setText($("subtitle-setting-count"), changedCount ? formatNumber(changedCount) : "");
    $("retiming-hint").hidden = !sourceFormat;
    setText($("retiming-hint"), translate("retimingHint", { format: sourceFormat?.toUpperCase() }));
    for (const format of SUBTITLE_FORMATS)
      document.querySelector(`[data-format=${format}]`).classList.toggle("primary", format === sourceFormat);
  },
);
