import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import type { ContentBlock, EmbeddedResource, ResourceLink } from "@agentclientprotocol/sdk";
import { orUndefined } from "../../core/failure.ts";
import { isImagePath } from "../../core/images.ts";
import { MENTION_MARK } from "../../core/mentions.ts";
import { fenced } from "../../core/text.ts";
import { isFolder } from "../../platform/paths.ts";
import { badRequest } from "./errors.ts";

export interface Prompt {
  /** What the user typed, which may be a command and may mention files. */
  text: string;
  /** The embedded resources, which are only data. */
  attached: string | undefined;
}

export function readPrompt(blocks: ContentBlock[]): Prompt {
  const resources = blocks.filter((block) => block.type === "resource").map(quote);
  const text = blocks.map(spell).join("");
  // A file's name would become part of a shell line that runs unconfined.
  if (text.startsWith("!") && blocks.some(({ type }) => type !== "text")) {
    throw badRequest("A ! command cannot take an attachment. Type the path instead.");
  }
  return { text, attached: resources.join("\n\n") || undefined };
}

function spell(block: ContentBlock): string {
  switch (block.type) {
    case "text":
      return block.text;
    case "resource_link":
      return mention(block);
    case "resource":
      return label(block.resource.uri);
    default:
      throw badRequest(`plank cannot take ${block.type} content. Send the prompt without it.`);
  }
}

/** A file is mentioned as if typed, so that it is read through the gate. */
function mention({ uri }: ResourceLink): string {
  const path = orUndefined(() => fileURLToPath(uri));
  if (path === undefined || /["\n]/.test(path)) {
    return label(uri);
  }
  const ending = isFolder(path) && !path.endsWith("/") ? "/" : "";
  return ` @"${path}${ending}"${fragmentOf(uri)} `;
}

function quote({ resource }: EmbeddedResource): string {
  if (!("text" in resource)) {
    throw badRequest(`plank cannot take the binary content of ${resource.uri}. Send the prompt without it.`);
  }
  return `${label(resource.uri)}\n${fenced(resource.text)}`;
}

/** Brackets and escapes keep a name from being read as a command or a mention. */
function label(uri: string): string {
  const path = orUndefined(() => fileURLToPath(uri));
  const name = path === undefined ? uri : path + fragmentOf(uri);
  return `[${name.replaceAll(new RegExp(MENTION_MARK, "gu"), "%40")}]`;
}

/** Editors put a selection's lines there, as in `#L3:9`. */
function fragmentOf(uri: string): string {
  return URL.parse(uri)?.hash.replaceAll("@", "%40") ?? "";
}

/** A pasted image is a file for one turn, so that it takes the road of any other: `view_image`, behind the gate. */
export class PastedImages implements Disposable {
  #folder: string | undefined;

  asLink(block: ContentBlock, index: number): ContentBlock {
    if (block.type !== "image") {
      return block;
    }
    const name = `pasted-${index + 1}.${/^image\/(\w+)$/.exec(block.mimeType)?.[1] ?? ""}`;
    if (block.data === "" || !isImagePath(name)) {
      throw badRequest(
        "That image is empty, or not a PNG, JPEG, WebP, GIF or BMP. Send the prompt without it.",
      );
    }
    this.#folder ??= mkdtempSync(join(tmpdir(), "plank-images-"));
    const path = join(this.#folder, name);
    writeFileSync(path, Buffer.from(block.data, "base64"));
    return { type: "resource_link", name, uri: pathToFileURL(path).href };
  }

  [Symbol.dispose](): void {
    if (this.#folder !== undefined) {
      rmSync(this.#folder, { recursive: true, force: true });
    }
  }
}
