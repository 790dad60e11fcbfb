import { Failure, describeError } from "../../../core/failure.ts";
import { answerRequests } from "../../../platform/worker.ts";
import type { Conversion } from "./convert.ts";
import { decodePage } from "./decode.ts";
import { formatJson } from "./json.ts";

// The Worker is used once, so no error leaves anything to distrust.
answerRequests((conversion: Conversion, offer: (draft: string) => void) =>
  textOf(conversion, offer).catch((error: unknown) => {
    throw new Failure(describeError(error));
  }),
);

async function textOf(
  { bytes, contentType, url, service }: Conversion,
  offer: (draft: string) => void,
): Promise<string> {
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
    return htmlToMarkdown(text, url, offer);
  }
  return type.endsWith("json") || untyped ? formatJson(text) : text;
}
