// Writing and reading zip files with zip.js, which is evaluated on first use. index.html preloads its source,
// so that a backup can be saved while the server is down.

const MAX_EXPANSION_RATIO = 100; // recordings hardly compress
const MIN_EXPANSION_LIMIT_BYTES = 1e9; // but a silent one does

async function loadZipLibrary() {
  const zip = await import("../vendor/zip.js");
  zip.configure({ useWebWorkers: false }); // the content security policy forbids its inline worker
  return zip;
}

/** Create a zip of `files`, stored without compression, which gains nothing on audio. */
export async function createZip(files) {
  const { BlobReader, BlobWriter, ZipWriter } = await loadZipLibrary();
  const writer = new ZipWriter(new BlobWriter("application/zip"), { level: 0 });
  for (const file of files) await writer.add(file.name, new BlobReader(file));
  return writer.close();
}

/**
 * Return each file member as {path, extract}. `extract()` resolves to a File, or rejects if the member is damaged.
 * Throw if `blob` is not a supported zip.
 */
export async function listZipMembers(blob) {
  const { BlobReader, BlobWriter, ZipReader } = await loadZipLibrary();
  const entries = await new ZipReader(new BlobReader(blob), { checkCrc32: true }).getEntries();
  const expandedSize = entries.reduce((sum, entry) => sum + entry.uncompressedSize, 0);
  if (expandedSize > Math.max(MAX_EXPANSION_RATIO * blob.size, MIN_EXPANSION_LIMIT_BYTES))
    throw new RangeError(`the zip expands from ${blob.size} to ${expandedSize} bytes`);
  if (entries.some((entry) => entry.encrypted)) throw new Error("the zip is encrypted");
  return entries
    .filter((entry) => !entry.directory)
    .map((entry) => {
      const path = entry.filename.replaceAll("\\", "/"); // as Windows PowerShell 5 writes them
      const extract = async () => new File([await entry.getData(new BlobWriter())], path.split("/").at(-1));
      return { path, extract };
    });
}
