import { parseJsonObject } from "../../../core/json.ts";
import { unitVector } from "../../../core/vector.ts";
import { countOf, objectsOf } from "../fields.ts";
import { ServerError, refusal } from "../server-error.ts";
import type { Server } from "../server.ts";

/** Sends one request, and gives a vector of length 1 for each text. */
export async function requestVectors(
  server: Server,
  model: string,
  texts: string[],
  signal: AbortSignal,
): Promise<Float32Array[]> {
  const url = `${server.baseUrl}/embeddings`;
  // Servers refuse an empty text, and their JSON parsers half of a surrogate pair.
  const input = texts.map((text) => text.toWellFormed() || " ");
  const answer = await post(server, url, JSON.stringify({ model, input }), signal);
  const items = objectsOf(parseJsonObject(answer)?.data);
  if (items.length === 0) {
    throw new ServerError(refusal(server.withoutKey(answer), { url }).message, { kind: "unreadable", url });
  }
  const byIndex = new Map(
    items.map((item, place) => [countOf(item.index) ?? place, readVector(item.embedding)]),
  );
  const vectors = texts.flatMap((_, index) => byIndex.get(index) ?? []);
  const even = vectors.every((vector) => vector.length === vectors[0]?.length);
  if (items.length !== texts.length || vectors.length !== texts.length || !even) {
    throw new ServerError("it does not hold one vector for each text", { kind: "unreadable", url });
  }
  return vectors;
}

async function post(server: Server, url: string, body: string, signal: AbortSignal): Promise<string> {
  const deadline = AbortSignal.timeout(Math.ceil(server.timeoutSeconds * 1000));
  const headers = { "content-type": "application/json" };
  try {
    const init = { method: "POST", headers, body, signal: AbortSignal.any([signal, deadline]) };
    return await (await server.fetch(url, init)).text();
  } catch (error) {
    signal.throwIfAborted();
    if (error instanceof ServerError) {
      throw error;
    }
    throw deadline.aborted
      ? new ServerError(`${server.timeoutSeconds} s`, { kind: "silent", url })
      : new ServerError("the connection closed", { kind: "dropped", url });
  }
}

function readVector(value: unknown): Float32Array | undefined {
  const numeric = Array.isArray(value) && value.every((part) => typeof part === "number");
  return numeric ? unitVector(Float32Array.from(value)) : undefined;
}
