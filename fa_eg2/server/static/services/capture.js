// An audio worklet that posts microphone input as 16-bit PCM in 100 ms blocks.

class CaptureProcessor extends AudioWorkletProcessor {
  constructor() {
    super();
    this.block = new Int16Array(Math.round(sampleRate / 10));
    this.sampleCount = 0;
    this.port.onmessage = () => {
      this.postBlock();
      this.port.postMessage(null); // end of stream
    };
  }

  postBlock() {
    this.port.postMessage(this.block.slice(0, this.sampleCount));
    this.sampleCount = 0;
  }

  process([[samples = []]]) {
    for (const sample of samples) {
      this.block[this.sampleCount++] = Math.max(-1, Math.min(1, sample)) * 32767;
      if (this.sampleCount === this.block.length) this.postBlock();
    }
    return true;
  }
}

registerProcessor("capture", CaptureProcessor);
