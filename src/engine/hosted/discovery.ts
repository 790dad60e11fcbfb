import { UsageError } from "../../core/failure.ts";
import { type JsonObject, parseJsonObject } from "../../core/json.ts";
import { firstPositive, objectsOf, textOf } from "./fields.ts";
import type { Server } from "./server.ts";
import { ServerError } from "./server-error.ts";

export interface ServedModel {
  name: string;
  /** The window that one request gets, if the server tells. */
  contextWindow: number | undefined;
  /** Every model that the server lists. */
  listed: string[];
}

export async function discover(
  server: Server,
  wanted: string | undefined,
  signal: AbortSignal,
): Promise<ServedModel> {
  const entries = objectsOf((await ask(server, `${server.baseUrl}/models`, signal))?.data);
  const listed = entries.map((entry) => textOf(entry.id));
  const name = wanted ?? listed[0];
  if (name === undefined) {
    throw new UsageError("Name a model with --model.");
  }
  const entry = entries.find((candidate) => candidate.id === name) ?? {};
  return { name, listed, contextWindow: firstPositive(entry.max_model_len, entry.context_length) };
}

async function ask(server: Server, url: string, signal: AbortSignal): Promise<JsonObject | undefined> {
  try {
    return parseJsonObject(await (await server.fetch(url, { signal })).text());
  } catch (error) {
    if (error instanceof ServerError && error.details.kind === "refused") {
      return undefined;
    }
    throw error;
  }
}
