// The state of accurate mode's download, which runs on the server.

import { getSetting } from "../state/settings.js";
import { state, updateState } from "../state/store.js";
import * as api from "./api.js";

const POLL_INTERVAL_MS = 1000;

/** Poll until the status is known, and then while the setting is on or a download is running. */
export async function pollAccurateStatus() {
  const { info, problem } = state.server;
  const isNeeded = getSetting("accurate") === "true" || !state.accurate || isAccurateLoading();
  if (info?.can_use_accurate && !problem && isNeeded) await storeStatus(api.fetchAccurateStatus());
  setTimeout(pollAccurateStatus, POLL_INTERVAL_MS);
}

export const isAccurateLoading = () => ["downloading", "preparing"].includes(state.accurate?.state);

/** Start or retry the download. It has no effect on a server that has loaded the model. */
export const startAccurateDownload = () => storeStatus(api.startAccurateDownload());

async function storeStatus(request) {
  const status = await request.catch(() => state.accurate); // connection.js reports an unreachable server
  if (JSON.stringify(status) !== JSON.stringify(state.accurate)) updateState({ accurate: status });
}
