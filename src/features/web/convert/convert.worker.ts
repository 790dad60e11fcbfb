import { Failure, describeError } from "../../../core/failure.ts";
import type { Conversion, Converted } from "./convert.ts";
import { decodePage } from "./decode.ts";
import { formatJson } from "./json.ts";

declare const self: Worker;

// The article finder logs what it trips over, and plank's stdout and stderr are not its to write to.
for (const level of ["log", "info", "debug", "warn", "error"] as const) {
  console[level] = () => undefined;
}

self.addEventListener("message", ({ data }) => {
  textOf(data as Conversion).then(
    (text) => post({ text }),
    (error: unknown) => post({ failure: describeError(error) }),
  );
});

function post(converted: Converted): void {
  self.postMessage(converted);
}

async function textOf({ bytes, contentType, url, service }: Conversion): Promise<string> {
  const type = contentType.replace(/;.*/s, "").trim().toLowerCase();
  const isMedia = /^(image\/(?!svg)|audio\/|video\/|font\/)/.test(type);
  const text = isMedia ? undefined : await decodePage(bytes, contentType);
  if (text === undefined || text.slice(0, 8000).includes("\0")) {
    throw new Failure(`this is not text, HTML, JSON or a PDF, but ${type.slice(0, 80) || "binary data"}.`);
  }
  if (service !== undefined) {
    const { formatResults, parseResults } = await import("./results.ts");
    return formatResults(parseResults(service, text));
  }
  const untyped = type === "" || type === "application/octet-stream";
  if (type.includes("html") || (untyped && /^\s*<(!doctype html|html|head|body)\b/i.test(text))) {
    const { htmlToMarkdown } = await import("./html.ts");
    return htmlToMarkdown(text, url, (draft) => post({ draft }));
  }
  return type.endsWith("json") || untyped ? formatJson(text) : text;
}
