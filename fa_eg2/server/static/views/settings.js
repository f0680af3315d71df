// Transcription settings. A running job or recording keeps the settings that it started with.

import { formatNumber, translate } from "../i18n/localize.js";
import { getSetting, loadSettings, setSetting } from "../state/settings.js";
import { setNotice, state } from "../state/store.js";
import { $, drawOnChange, setText } from "./dom.js";

const SPEAKER_COUNTS = [2, 3, 4, 5, 6, 7, 8];
// Checkbox id → [setting name, checked value, unchecked value].
const CHECKBOXES = {
  punctuation: ["punctuation", "true", "false"],
  digits: ["numbers", "digits", "words"],
  "all-persian": ["language", "fa", "auto"],
  accurate: ["accurate", "true", "false"],
};

const isBusy = () => Boolean(state.recording) || state.jobs.some((job) => job.progress !== undefined);

function changeSetting(name, value) {
  setSetting(name, value);
  if (name === "hotwords") setNotice("hotwords");
  if (isBusy() && !state.notices.settings) setNotice("settings", { code: "appliesNext", isInfo: true });
}

for (const [id, [name, checkedValue, uncheckedValue]] of Object.entries(CHECKBOXES))
  $(id).onchange = () => changeSetting(name, $(id).checked ? checkedValue : uncheckedValue);
$("speakers").onchange = () => changeSetting("speakers", $("speakers").value);
$("hotwords").oninput = () => changeSetting("hotwords", $("hotwords").value);
addEventListener("storage", loadSettings);

const drawSettings = drawOnChange(
  () => [state.language, state.settings, state.server.info],
  () => {
    $("speakers").replaceChildren(
      new Option(translate("speakersNone"), "none"),
      new Option(translate("speakersAuto"), "auto"),
      ...SPEAKER_COUNTS.map((count) => new Option(translate("speakersCount", { count }), count)),
      new Option(translate("speakersChannels"), "channels"),
    );
    $("speakers").value = getSetting("speakers") || "none";
    for (const [id, [name, checkedValue]] of Object.entries(CHECKBOXES))
      $(id).checked = getSetting(name) === checkedValue;
    $("punctuation").parentNode.hidden = state.server.info?.can_punctuate === false; // as with --fast
    const hotwords = getSetting("hotwords");
    if ($("hotwords").value !== hotwords) $("hotwords").value = hotwords;
    const count = hotwords.split("\n").filter((line) => line.trim()).length;
    setText($("hotword-count"), count ? formatNumber(count) : "");
  },
);

export function draw() {
  drawSettings();
  if (!isBusy()) setNotice("settings");
}
