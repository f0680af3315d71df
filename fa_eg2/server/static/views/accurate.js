// The download size and progress of accurate mode. settings.js handles its checkbox.

import { formatNumber, translate } from "../i18n/localize.js";
import { isAccurateLoading, startAccurateDownload } from "../services/accurate.js";
import { getSetting } from "../state/settings.js";
import { state } from "../state/store.js";
import { $, setText } from "./dom.js";

const MESSAGE_KEYS = {
  available: "accurateSize",
  downloading: "accurateDownloading",
  preparing: "accuratePreparing",
  failed: "download_failed",
};

$("accurate").addEventListener("change", () => $("accurate").checked && startAccurateDownload());
$("accurate-retry").onclick = startAccurateDownload;

export function draw() {
  const isSupported = Boolean(state.server.info?.can_use_accurate);
  const status = (isSupported && state.accurate) || {};
  const fraction = status.downloaded_bytes / status.total_bytes;
  const values = {
    size: formatNumber(status.total_bytes / 1e9, { maximumFractionDigits: 1 }),
    percent: formatNumber(fraction, { style: "percent" }),
  };
  const messageKey = MESSAGE_KEYS[status.state];
  const text = messageKey ? translate(messageKey, values) : "";
  const hasFailed = status.state === "failed" && getSetting("accurate") === "true";
  $("accurate").parentNode.hidden = !isSupported;
  $("accurate-size").hidden = status.state !== "available";
  setText($("accurate-size"), status.state === "available" ? text : "");

  // This part is outside the collapsible settings, since queued files wait for the download.
  $("accurate-download").hidden = !(isSupported && isAccurateLoading()) && !hasFailed;
  setText($("accurate-status"), text);
  $("accurate-retry").hidden = !hasFailed;
  $("accurate-progress").hidden = hasFailed;
  if (status.state === "downloading") $("accurate-progress").value = fraction;
  else $("accurate-progress").removeAttribute("value");
}
