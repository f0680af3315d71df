// Input sources: files, directories, drops and the microphone. Also the API key form.

import { setApiKey } from "../services/api.js";
import { checkServer } from "../services/connection.js";
import { importDrop, importFiles } from "../services/intake.js";
import { startRecording } from "../services/recorder.js";
import { state, updateState } from "../state/store.js";
import { $, bindFilePicker, setEnabled } from "./dom.js";
import { fillScriptDialog } from "./script-dialog.js";

bindFilePicker($("choose"), $("file"), (selected) => importFiles({ selected }));
bindFilePicker($("choose-directory"), $("directory"), (files) =>
  importFiles({ nested: files.map((file) => ({ path: file.webkitRelativePath, file })), hasDirectory: true }),
);
$("record").onclick = startRecording;

for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type !== "drop") return;
    if ($("script").open) return fillScriptDialog([...event.dataTransfer.files]);
    updateState({ screen: "files" });
    importDrop(event.dataTransfer);
  });
}

$("unlock").onsubmit = (event) => {
  event.preventDefault();
  setApiKey($("key").value);
  checkServer().then(() => updateState({})); // redraw, since a wrong key leaves the state unchanged
};

export function draw() {
  setEnabled($("record"), !state.recording);
  $("unlock").hidden = state.server.problem !== "invalid_api_key";
}
