// CRC-32, for identifying the file that was transcribed.

const CRC_TABLE = Int32Array.from({ length: 256 }, (_, byte) => {
  for (let bit = 0; bit < 8; bit++) byte = byte & 1 ? 0xedb88320 ^ (byte >>> 1) : byte >>> 1;
  return byte;
});
const BLOCK_BYTES = 2 ** 20;

async function computeCrc32(blob) {
  const bytes = new Uint8Array(await blob.arrayBuffer());
  let crc = -1;
  for (let index = 0; index < bytes.length; index++)
    crc = CRC_TABLE[(crc ^ bytes[index]) & 255] ^ (crc >>> 8);
  return ~crc >>> 0;
}

/** Return an entry's `media`. The checksum samples the file's start, middle and end, in constant time. */
export async function describeFile(file) {
  const starts = [0, Math.floor(file.size / 2), Math.max(file.size - BLOCK_BYTES, 0)];
  const checksum = await computeCrc32(
    new Blob(starts.map((start) => file.slice(start, start + BLOCK_BYTES))),
  );
  return { name: file.name, size: file.size, checksum };
}

/** Compare by size and checksum, or by name for storage version 1, which has no checksum. */
export async function isSameFile(media, file) {
  const { name, size, checksum } = await describeFile(file);
  return (
    size === (media.size ?? size) &&
    (media.checksum === undefined ? name === media.name : checksum === media.checksum)
  );
}
