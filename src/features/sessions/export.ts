import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Image, Message } from "../../core/conversation.ts";
import { Failure, describeError, errorCode } from "../../core/failure.ts";
import { fenced } from "../../core/text.ts";
import { realPath } from "../../platform/paths.ts";

/** Writes a transcript to a new file, and returns its path. */
export function exportTranscript(id: string, messages: Message[], cwd: string, typed: string): string {
  const name = typed.trim().replace(/^(["'])(.*)\1$/, "$2");
  const path = name === "" ? unusedPath(cwd, `plank-${id}`) : realPath(cwd, name);
  const markdown = `${[`# plank session ${id}`, ...messages.flatMap(sectionsOf)].join("\n\n")}\n`;
  try {
    writeFileSync(path, markdown, { flag: "wx", mode: 0o600 });
  } catch (error) {
    if (errorCode(error) === "EEXIST") {
      throw new Failure(`${path} exists already. Give another name.`);
    }
    if (errorCode(error) === "ENOSPC") {
      rmSync(path, { force: true });
    }
    throw new Failure(`Cannot write ${path}: ${describeError(error)}`);
  }
  return path;
}

function unusedPath(folder: string, stem: string): string {
  let path = join(folder, `${stem}.md`);
  for (let copy = 2; existsSync(path); copy++) {
    path = join(folder, `${stem}-${copy}.md`);
  }
  return path;
}

function sectionsOf(message: Message): string[] {
  if (message.type === "user") {
    return ["## User", message.text, ...pictures(message.images)];
  }
  if (message.type === "note") {
    return ["**Note from plank**", fenced(message.text), ...pictures(message.images)];
  }
  if (message.type === "result") {
    return [
      message.ok ? "**Result**" : "**Result (failed)**",
      fenced(message.text),
      ...pictures(message.images),
    ];
  }
  return [
    "## Assistant",
    message.thinking && `<details><summary>Thinking</summary>\n\n${fenced(message.thinking)}\n\n</details>`,
    message.text,
    ...message.calls.flatMap((call) => ["**Tool call**", fenced(`${call.name} ${call.arguments}`)]),
  ].filter(Boolean);
}

/** Inline, so that the export stays one file. */
function pictures(images: Image[] = []): string[] {
  return images.map(({ mediaType, base64 }) => `![Image](data:${mediaType};base64,${base64})`);
}
