// Progress display: the job list, and the activity bar with the Stop button.

import { describeActivity, translate } from "../i18n/localize.js";
import { cancelAllJobs, cancelJob, retryJob } from "../services/queue.js";
import { stopRecording } from "../services/recorder.js";
import { state } from "../state/store.js";
import { addDirectionMarksToName } from "../text/direction.js";
import { $, cloneTemplate, createKeyedList, drawOnChange, setEnabled, setText } from "./dom.js";
import { getDetail } from "./notices.js";

const getRunningJob = () => state.jobs.find((job) => job.progress !== undefined);

$("stop").onclick = ({ detail }) => {
  if (detail > 1) return; // by the second click of a double click, the next job has started
  if (state.recording) stopRecording();
  else cancelJob(getRunningJob().key);
};
$("cancel-all").onclick = cancelAllJobs;

function createJobNode({ key }) {
  const node = cloneTemplate("job");
  node.querySelector(".cancel").onclick = () => cancelJob(key);
  node.querySelector(".retry").onclick = () => retryJob(key);
  return node;
}

function drawJob(node, job) {
  const { failure } = job;
  const hasJustFailed = failure && !node.classList.contains("failed");
  node.classList.toggle("failed", Boolean(failure));
  node.querySelector(".retry").hidden = !failure || !job.file;
  setText(node.querySelector("bdi"), addDirectionMarksToName(job.name));
  setText(
    node.querySelector("small"),
    failure ? `${translate(failure.code)} ${getDetail(failure)}`.trim() : describeActivity(job),
  );
  node.querySelector("small").setAttribute("role", failure ? "alert" : "none");
  if (hasJustFailed) node.scrollIntoView({ block: "nearest" });
}

const drawJobs = drawOnChange(
  () => [state.jobs, state.language],
  createKeyedList($("jobs"), (job) => job.key, createJobNode, drawJob),
);

export function draw() {
  $("queue").hidden = !state.jobs.length;
  $("cancel-all").hidden = state.jobs.length < 2;
  drawJobs();
  const task = state.recording ?? getRunningJob();
  const hasJustStarted = state.recording && !$("activity").classList.contains("recording");
  $("activity").hidden = !task;
  $("activity").classList.toggle("recording", Boolean(state.recording));
  if (!task) return;
  setText($("activity-text"), describeActivity(task));
  $("progress").hidden = task.progress === undefined;
  $("progress").value = task.progress ?? 0;
  setEnabled($("stop"), task.stage !== "finishing");
  if (hasJustStarted) $("stop").focus();
}
