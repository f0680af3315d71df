// The running task of each transcript, in this tab or another. Activities are never stored,
// so a closed or crashed tab leaves no transcript marked as running.

import { getOpenRecords, getOpenSentences, setStateKey, state, subscribe } from "./store.js";

const POLL_INTERVAL_MS = 2000;
const MAX_MISSED_POLLS = 4;

const channel = new BroadcastChannel("activity");
const tabId = Math.random().toString(36);
const missedPolls = new Map(); // id of a busy tab → polls since its last message
let lastSent = "{}";

function getOwnActivities() {
  const jobs = state.jobs.filter((job) => job.id && job.stage !== "failed");
  return Object.fromEntries(
    [...jobs, state.recording]
      .filter((task) => task?.id)
      .map(({ id, stage, progress, seconds, partialIndex }) => [
        id,
        { stage, progress, seconds, partialIndex },
      ]),
  );
}

/** Return {stage, progress, seconds, partialIndex, isInOtherTab}, or undefined if the transcript is idle. */
export function getActivity(id) {
  const remote = Object.values(state.otherTabs).find((activities) => activities[id])?.[id];
  return getOwnActivities()[id] ?? (remote && { ...remote, isInOtherTab: true });
}

/** Return whether the open transcript's sentence at `index` is a live result that is not final yet. */
export function isPartialSentence(index) {
  const record = getOpenRecords()[getActivity(state.openId)?.partialIndex];
  return Boolean(record) && record === getOpenSentences()[index];
}

export function startActivitySync() {
  const broadcast = (activities) => channel.postMessage({ tab: tabId, activities });
  channel.onmessage = ({ data: { tab, activities } }) =>
    tab ? setTabActivities(tab, activities) : broadcast(getOwnActivities());
  subscribe(() => {
    const serialized = JSON.stringify(getOwnActivities());
    if (serialized !== lastSent) broadcast(JSON.parse((lastSent = serialized)));
  });
  addEventListener("pagehide", () => broadcast({}));
  // Browsers throttle a hidden tab's timers but not its messages, so tabs are polled and send no heartbeat.
  channel.postMessage({});
  setInterval(() => {
    for (const [tab, count] of missedPolls)
      count < MAX_MISSED_POLLS ? missedPolls.set(tab, count + 1) : setTabActivities(tab, {});
    if (missedPolls.size) channel.postMessage({});
  }, POLL_INTERVAL_MS);
}

function setTabActivities(tab, activities) {
  const isBusy = Object.keys(activities).length > 0;
  if (isBusy) missedPolls.set(tab, 0);
  else missedPolls.delete(tab);
  setStateKey("otherTabs", tab, isBusy ? activities : undefined);
}
