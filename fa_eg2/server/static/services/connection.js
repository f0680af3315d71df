// Server availability. It is polled, so connection notices clear when the server is reachable again.

import { setNotice, state, updateState } from "../state/store.js";
import * as api from "./api.js";

const POLL_INTERVAL_MS = 3000;
const SERVER_ERROR_CODES = [
  "offline",
  "notAnswering",
  "stopping",
  "invalid_api_key",
  "foreign_host",
  "foreign_origin",
];

export async function pollServer() {
  await checkServer();
  setTimeout(pollServer, POLL_INTERVAL_MS);
}

export async function checkServer() {
  const key = api.getApiKey();
  try {
    const info = await api.fetchInfo();
    if (state.server.problem || JSON.stringify(info) !== JSON.stringify(state.server.info))
      updateState({ server: { info, problem: null } });
    for (const [slot, notice] of Object.entries(state.notices)) if (notice.clearsOnReconnect) setNotice(slot);
  } catch ({ code }) {
    if (key === api.getApiKey()) setProblem(code);
  }
}

/** Return whether a request failed because the server is unavailable, and if so set `state.server.problem`. */
export async function isServerProblem({ code }) {
  if (!SERVER_ERROR_CODES.includes(code)) return false;
  if (code === "stopping" || code === "notAnswering") setProblem(code);
  else await checkServer();
  return Boolean(state.server.problem);
}

function setProblem(code) {
  const wasStopped = code === "offline" && state.server.problem === "stopping"; // keep the more specific code
  if (code !== state.server.problem && !wasStopped)
    updateState({ server: { ...state.server, problem: code } });
}
