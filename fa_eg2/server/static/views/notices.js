// Notices. Each is shown in a slot beside the related control, in the normal flow, so it covers nothing.

import { translate } from "../i18n/localize.js";
import { MESSAGES } from "../i18n/messages.js";
import { toNotice } from "../lib/failure.js";
import { getApiKey } from "../services/api.js";
import { getOpenEntry, setNotice, state } from "../state/store.js";
import { cloneTemplate } from "./dom.js";

const PROGRESS_DELAY_MS = 500;
const CODES_WITH_DETAIL = ["failed", "copyFailed", "invalid_hotwords"]; // only the server's message names the cause

/** Return the server's English error message, if the localized message does not name the cause. */
export const getDetail = ({ code, detail }) =>
  ((CODES_WITH_DETAIL.includes(code) || !MESSAGES[code]) && detail) || "";

/** Await `task` and show its notice or error in `slot`. A slow task first shows a progress notice. */
export async function reportTask(slot, task) {
  const progressTimer = setTimeout(
    () => setNotice(slot, { code: "preparing", isInfo: true }),
    PROGRESS_DELAY_MS,
  );
  const notice = await task.catch(toNotice);
  clearTimeout(progressTimer);
  setNotice(slot, notice);
  return notice;
}

/** Return the notices derived from the state. They cannot be dismissed, and clear with their cause. */
function getDerivedNotices() {
  const [{ problem }, damage] = [state.server, getOpenEntry()?.damage];
  const isKeyProblem = problem === "invalid_api_key";
  return {
    server: problem && !isKeyProblem && { code: problem },
    key: isKeyProblem && getApiKey() && { code: problem },
    damage: damage && { code: damage, more: "partialResult" },
  };
}

export function draw() {
  const derived = getDerivedNotices();
  for (const container of document.querySelectorAll("[data-notice]")) {
    const slot = container.dataset.notice;
    const notice = derived[slot] ?? state.notices[slot];
    const text = notice
      ? [notice.code, notice.more]
          .filter(Boolean)
          .map((key) => translate(key, notice.values))
          .join(" ")
      : "";
    if (text === container.renderKey) continue;
    container.renderKey = text;
    container.hidden = !notice;
    container.replaceChildren(...(notice ? [createNoticeNode(slot, notice, text, slot in derived)] : []));
    if (!notice) continue;
    const details = container.closest("details");
    if (details) details.open = true;
    container.scrollIntoView({ block: "nearest" });
  }
}

function createNoticeNode(slot, notice, text, isDerived) {
  const node = cloneTemplate("notice");
  node.classList.toggle("info", Boolean(notice.isInfo));
  node.querySelector("p").textContent = text;
  node.querySelector(".detail").textContent = getDetail(notice);
  Object.assign(node.querySelector("button"), { hidden: isDerived, onclick: () => setNotice(slot) });
  return node;
}
