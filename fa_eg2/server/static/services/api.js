// The server's API. Each call rejects with a Failure whose code is the server's error code, or "offline".

import { Failure } from "../lib/failure.js";

const REQUEST_TIMEOUT_MS = 15_000; // for requests that run no recognition

export const getApiKey = () => sessionStorage.getItem("key") ?? "";

export function setApiKey(text) {
  sessionStorage.setItem("key", text.trim().replace(/[^!-~]/g, "?")); // header values must be ASCII
}

export const fetchInfo = async () =>
  (await sendRequest("info", { signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) })).json();

export const fetchAccurateStatus = async () =>
  (await sendRequest("accurate", { signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) })).json();

export const startAccurateDownload = async () =>
  (await sendRequest("accurate/download", { method: "POST" })).json();

export async function exportTranscript(format, transcript) {
  const body = JSON.stringify({ format, ...transcript });
  return (
    await sendRequest("export", { method: "POST", body, signal: AbortSignal.timeout(2 * REQUEST_TIMEOUT_MS) })
  ).blob();
}

/** Return the file's audio track, transcoded to a format that every browser plays. */
export async function fetchPlayableSound(file, signal) {
  return (await sendRequest("sound", { method: "POST", body: buildForm({ file }), signal })).blob();
}

/** Return the file's waveform, as one byte for each 10 ms: the square root of the peak amplitude, times 255. */
export async function fetchPeaks(file) {
  const response = await sendRequest("waveform", { method: "POST", body: buildForm({ file }) });
  return new Uint8Array(await response.arrayBuffer());
}

/** Return a recording's search index, as an opaque string. */
export async function fetchSearchIndex(file, signal) {
  const response = await sendRequest("search/index", { method: "POST", body: buildForm({ file }), signal });
  return (await response.json()).search_index;
}

export const fetchHits = async (fields, signal) => (await sendJson("POST", "search", fields, signal)).hits;

export const fetchOutdatedCopyIds = async (copies) =>
  (await sendJson("POST", "copies/check", { copies })).outdated;

export const writeCopyText = (id, fields) => sendJson("PUT", `copies/${id}`, fields);

export const writeCopyAudio = (id, file) =>
  sendRequest(`copies/${id}/audio`, { method: "PUT", body: buildForm({ file }) });

export const deleteCopy = (id) => sendRequest(`copies/${id}`, { method: "DELETE" });

/**
 * Post a form to "transcribe" or "align". `onEvent` receives "upload" progress events, then the server's events.
 * It uses XMLHttpRequest, since `fetch` cannot report upload progress.
 */
export function uploadForm(path, fields, onEvent, signal) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const request = new XMLHttpRequest();
    let readOffset = 0;
    request.upload.onprogress = ({ loaded, total }) => onEvent({ type: "upload", progress: loaded / total });
    request.onprogress = request.onload = () => {
      if (request.status !== 200) return;
      const lines = request.responseText.slice(readOffset).split("\n").slice(0, -1);
      for (const line of lines) {
        readOffset += line.length + 1;
        dispatchServerEvent(JSON.parse(line), onEvent, resolve, reject);
      }
    };
    request.onloadend = () => reject(parseFailure(request.responseText)); // no effect if already settled
    signal.onabort = () => request.abort();
    request.open("POST", path);
    request.setRequestHeader("Authorization", `Bearer ${getApiKey()}`);
    request.send(buildForm({ stream: true, ...fields }));
  });
}

/** Open a live stream. `finished` settles after `end()`, or when the socket fails or is closed. */
export function openLiveStream(fields, onEvent) {
  const hex = [...getApiKey()].map((character) => character.charCodeAt(0).toString(16)).join("");
  const url = new URL("transcribe/live", location).href.replace("http", "ws");
  const socket = new WebSocket(url, ["fa-eg2", `bearer.${hex}`]);
  const pendingMessages = [JSON.stringify(fields)];
  const send = (data) => {
    if (socket.readyState === WebSocket.CONNECTING) pendingMessages.push(data);
    if (socket.readyState === WebSocket.OPEN) socket.send(data);
  };
  socket.onopen = () => pendingMessages.splice(0).forEach(send);
  let close;
  const finished = new Promise((resolve, reject) => {
    socket.onmessage = ({ data }) => dispatchServerEvent(JSON.parse(data), onEvent, resolve, reject);
    socket.onclose = () => reject(new Failure("offline"));
    close = () => {
      socket.onmessage = null;
      socket.close();
      reject(new Failure("notAnswering"));
    };
  });
  return { send, end: () => send(JSON.stringify({ type: "end" })), close, finished };
}

async function sendRequest(path, options) {
  const response = await fetch(path, {
    ...options,
    headers: { Authorization: `Bearer ${getApiKey()}` },
  }).catch((error) => {
    throw new Failure(error.name === "TimeoutError" ? "notAnswering" : "offline");
  });
  if (!response.ok) throw parseFailure(await response.text());
  return response;
}

const sendJson = async (method, path, fields, signal) =>
  (await sendRequest(path, { method, body: JSON.stringify(fields), signal })).json();

function buildForm(fields) {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) if (value !== undefined) form.append(name, value);
  return form;
}

const createFailure = ({ error }) =>
  Object.assign(new Failure(error.cause ?? error.code, error.message), { serverError: error });

function parseFailure(body) {
  try {
    return createFailure(JSON.parse(body));
  } catch {
    return new Failure("offline"); // a network error, or a proxy's error page
  }
}

/** Call `onEvent`, and settle the request on a "done" or "error" event. */
function dispatchServerEvent(event, onEvent, resolve, reject) {
  if (event.type === "error") reject(createFailure(event));
  else onEvent(event);
  if (event.type === "done") resolve();
}
