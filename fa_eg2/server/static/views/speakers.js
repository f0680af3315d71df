// Speaker selection, and the dialog that reassigns a paragraph or renames a speaker.

import { translate } from "../i18n/localize.js";
import { setSpeaker } from "../state/edits.js";
import { getOpenEntry, getOpenSentences } from "../state/store.js";
import { normalizeText } from "../text/corrections.js";
import { getDefaultSpeakerName, getSpeakerName, getSpeakers } from "../text/documents.js";
import { $ } from "./dom.js";
import { getSentenceNode } from "./transcript.js";

/** Fill a `select` with the transcript's speakers and a new one. */
export function fillSpeakerSelect(select, selected) {
  const known = getSpeakers(getOpenSentences());
  const newSpeaker = Math.max(known.length, ...known.filter(Number.isInteger)) + 1;
  const createOption = (speaker, text) =>
    Object.assign(new Option(text), { speaker, selected: speaker === selected });
  select.replaceChildren(
    ...(selected === undefined ? [createOption(undefined, translate("noSpeaker"))] : []),
    ...known.map((speaker) => createOption(speaker, getSpeakerName(getOpenEntry(), speaker))),
    createOption(newSpeaker, translate("newSpeaker")),
  );
}

export const getSelectedSpeaker = (select) => select.selectedOptions[0].speaker;

export function openSpeakerDialog(indices) {
  const nodes = indices.map(getSentenceNode); // unlike indices, these survive a split or join in another tab
  const [select, name] = [$("paragraph-speaker"), $("speaker-name")];
  fillSpeakerSelect(select, getOpenSentences()[indices[0]].speaker);
  select.onchange = () => (name.value = getSpeakerName(getOpenEntry(), getSelectedSpeaker(select)));
  select.onchange();
  $("speaker").onsubmit = () => {
    const [speaker, typed] = [getSelectedSpeaker(select), normalizeText(name.value)];
    const currentIndices = nodes.filter((node) => node.isConnected).map((node) => node.index);
    setSpeaker(currentIndices, speaker, typed === getDefaultSpeakerName(speaker) ? "" : typed);
  };
  $("speaker").showModal();
  name.select();
}
