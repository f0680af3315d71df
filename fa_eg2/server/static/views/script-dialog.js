// The dialog for aligning a script. Its text is a file or pasted text, whichever was given last.

import { translate } from "../i18n/localize.js";
import { isMedia } from "../services/intake.js";
import { acknowledgeFailures, enqueueJobs } from "../services/queue.js";
import { setNotice, updateState } from "../state/store.js";
import { addDirectionMarks } from "../text/direction.js";
import { $, bindFilePicker, setText } from "./dom.js";

const files = { media: undefined, file: undefined }; // keyed by the end of each input's id

function setFile(key, file) {
  files[key] = file;
  if (key === "file" && file) $("script-text").value = "";
  setNotice("script");
  updateState({});
}

/** Fill the dialog with dropped files. Those that have no script's extension count as the recording. */
export function fillScriptDialog(droppedFiles) {
  const scriptSuffixes = $("script-file").accept.split(",");
  const isScript = ({ name }) => scriptSuffixes.some((suffix) => name.toLowerCase().endsWith(suffix));
  const scriptFile = droppedFiles.find(isScript);
  const mediaFile = droppedFiles.find(isMedia) ?? droppedFiles.find((file) => !isScript(file));
  if (scriptFile) setFile("file", scriptFile);
  if (mediaFile) setFile("media", mediaFile);
}

// The file inputs are hidden, since browsers label them in the browser's language.
for (const key of Object.keys(files))
  bindFilePicker($(`choose-script-${key}`), $(`script-${key}`), ([file]) => setFile(key, file));
$("script-text").oninput = () => setFile("file", undefined);
$("script").onsubmit = (event) => {
  event.preventDefault();
  const pastedText = $("script-text").value.trim();
  if (!files.media || !(files.file || pastedText)) return setNotice("script", { code: "scriptIncomplete" });
  acknowledgeFailures();
  enqueueJobs([{ file: files.media, script: files.file ?? new File([pastedText], "script.txt") }]);
  files.media = files.file = undefined; // pasted text stays, in case the alignment fails
  $("script").close();
};

export function draw() {
  for (const [key, file] of Object.entries(files))
    setText($(`choose-script-${key}`), addDirectionMarks(file?.name ?? translate("noFileChosen")));
}
