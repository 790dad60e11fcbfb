import { promisify } from "node:util";
import { brotliDecompress, unzip, zstdDecompress } from "node:zlib";
import { Failure, describeError, errorCode } from "../../core/failure.ts";
import { formatBytes } from "../../core/text.ts";

const DECOMPRESSORS = new Map<
  string,
  (bytes: Uint8Array, options: { maxOutputLength: number }) => Promise<Buffer>
>([
  ["gzip", promisify(unzip)],
  ["x-gzip", promisify(unzip)],
  ["deflate", promisify(unzip)],
  ["br", promisify(brotliDecompress)],
  ["zstd", promisify(zstdDecompress)],
]);

/** The body of a response that `fetch` left compressed. It never grows past `mostBytes` in either form. */
export async function readBody(response: Response, url: URL, mostBytes: number): Promise<Uint8Array> {
  const tooLarge = new Failure(
    `the page from ${url.host} is larger than ${formatBytes(mostBytes)} (web.maxBytes). Try another source.`,
  );
  const decompress = DECOMPRESSORS.get(response.headers.get("content-encoding")?.toLowerCase() ?? "");
  try {
    const sent = await collect(response, mostBytes, tooLarge);
    return decompress && sent.length > 0 ? await decompress(sent, { maxOutputLength: mostBytes }) : sent;
  } catch (error) {
    if (error === tooLarge || errorCode(error) === "ERR_BUFFER_TOO_LARGE") {
      throw tooLarge;
    }
    throw new Failure(
      `the page from ${url.host} was cut off or damaged (${errorCode(error) ?? describeError(error)}). Try again.`,
    );
  }
}

async function collect(
  { body, headers }: Response,
  mostBytes: number,
  tooLarge: Failure,
): Promise<Uint8Array> {
  if (Number(headers.get("content-length")) > mostBytes) {
    throw tooLarge;
  }
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of (body ?? []) as AsyncIterable<Uint8Array>) {
    size += chunk.length;
    if (size > mostBytes) {
      throw tooLarge;
    }
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
