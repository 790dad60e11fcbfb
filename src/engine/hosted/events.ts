import { type JsonObject, parseJsonObject } from "../../core/json.ts";
import { ServerError, refusal } from "./server-error.ts";

/**
 * The JSON events of a response: server-sent events, or one object from a server that does not stream.
 * The client libraries' readers skip an `error:` line, and the whole body of a response that is no stream.
 */
export async function* readEvents(
  chunks: AsyncIterable<Uint8Array>,
  url: string,
): AsyncGenerator<JsonObject> {
  let data = "";
  let name = "";
  let stray = "";
  let streaming = false;
  for await (const line of readLines(chunks)) {
    const [, field, value = ""] = /^(data|error|event|id|retry|): ?(.*)$/s.exec(line) ?? [];
    streaming ||= field !== undefined;
    if (field === "error") {
      throw refusal(value, { url });
    } else if (field === "event") {
      name = value.trim();
    } else if (field === "data" && value.trim() === "[DONE]") {
      return;
    } else if (field === "data") {
      // Not every server leaves a blank line between events, so one ends as soon as it is whole.
      data += value;
      const event = parseJsonObject(data);
      if (event !== undefined) {
        yield checked(event, name, url);
        if (event.type === "message_stop") {
          return;
        }
        data = "";
      }
    } else if (line === "") {
      rejectLeftover(data, name, url);
      [data, name] = ["", ""];
    } else if (field === undefined) {
      stray += `${line}\n`;
    }
  }
  const whole = parseJsonObject(stray);
  if (whole !== undefined) {
    yield checked(whole, "", url);
  } else if (!streaming && stray.trim() !== "") {
    throw unreadable(stray, url);
  }
}

function checked(event: JsonObject, name: string, url: string): JsonObject {
  if (event.error || [name, event.type, event.object].includes("error")) {
    throw refusal(JSON.stringify(event), { url });
  }
  return event;
}

function rejectLeftover(data: string, name: string, url: string): void {
  if (data.trim() !== "" && name !== "ping") {
    throw name === "error" ? refusal(data, { url }) : unreadable(data, url);
  }
}

function unreadable(text: string, url: string): ServerError {
  return new ServerError(refusal(text, { url }).message, { kind: "unreadable", url });
}

async function* readLines(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let pending = "";
  for await (const chunk of chunks) {
    const [first = "", ...rest] = decoder.decode(chunk, { stream: true }).split("\n");
    const lines = [pending + first, ...rest];
    pending = lines.pop() ?? "";
    yield* lines.map((line) => (line.endsWith("\r") ? line.slice(0, -1) : line));
  }
  if (pending !== "") {
    yield pending;
  }
}
