/** Create a WAV file from `parts` of 16-bit mono PCM. */
export function createWavFile(parts, { name, rate }) {
  const data = new Blob(parts);
  const packUint32 = (...values) => new Uint32Array(values.map((value) => Math.min(value, 2 ** 32 - 1)));
  const packUint16 = (...values) => new Uint16Array(values);
  const format = [packUint32(16), packUint16(1, 1), packUint32(rate, 2 * rate), packUint16(2, 16)];
  const file = [
    "RIFF",
    packUint32(36 + data.size),
    "WAVEfmt ",
    ...format,
    "data",
    packUint32(data.size),
    data,
  ];
  return new File(file, name, { type: "audio/wav" });
}
