// Microphone capture, as blocks of 16-bit mono PCM.

import { Failure } from "../lib/failure.js";

const DRAIN_TIMEOUT_MS = 1000; // the worklet may never reply after its device is disconnected
const ERROR_CODES = { NotAllowedError: "microphoneDenied", NotFoundError: "noMicrophone" };

/**
 * Start capturing, and return {rate, close}. `onBlock` receives an Int16Array every 100 ms,
 * and `onDisconnect` is called if the device is removed.
 */
export async function openMicrophone(onBlock, onDisconnect) {
  if (!isSecureContext) throw new Failure("insecure");
  const stream = await navigator.mediaDevices.getUserMedia({ audio: true }).catch((error) => {
    throw new Failure(ERROR_CODES[error.name] ?? "microphoneBusy");
  });
  const context = new AudioContext();
  await context.audioWorklet.addModule(new URL("capture.js", import.meta.url));
  const node = new AudioWorkletNode(context, "capture", {
    numberOfOutputs: 0,
    channelCount: 1,
    channelCountMode: "explicit",
  });
  const source = context.createMediaStreamSource(stream);
  let onDrained;
  node.port.onmessage = ({ data }) => (data ? onBlock(data) : onDrained());
  stream.getAudioTracks()[0].onended = onDisconnect;
  source.connect(node);

  /** Release the device, after delivering the last block. */
  async function close() {
    for (const track of stream.getTracks()) track.stop();
    await new Promise((resolve) => {
      onDrained = resolve;
      node.port.postMessage("finish");
      setTimeout(resolve, DRAIN_TIMEOUT_MS);
    });
    node.port.onmessage = null;
    source.disconnect();
    context.close();
  }
  return { rate: context.sampleRate, close };
}
