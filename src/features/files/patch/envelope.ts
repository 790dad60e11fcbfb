import { Failure } from "../../../core/failure.ts";
import { type Operation, contentOf, parseHunks, sectionsOf } from "./hunks.ts";

const HEADER = /^\*\*\* (Add|Delete|Update) File:(.*)$/s;
const MOVE = /^\*\*\* Move to:(.*)$/s;

export function isEnvelope(lines: string[]): boolean {
  return lines.some((line) => HEADER.test(line));
}

/** Codex's format. What surrounds the envelope, such as a fence or a here-document, is dropped. */
export function parseEnvelope(lines: string[]): Operation[] {
  const isMarker = (name: string) => (line: string) => line.trimEnd() === `*** ${name} Patch`;
  const end = lines.findLastIndex(isMarker("End"));
  if (end === -1 && lines.some(isMarker("Begin"))) {
    throw new Failure('the patch has no "*** End Patch" line, so it may be cut off. Send all of it.');
  }
  if (end !== -1 && isEnvelope(lines.slice(end))) {
    throw new Failure('the patch goes on after "*** End Patch". Put every file before that line.');
  }
  const inside = lines.slice(0, end === -1 ? undefined : end);
  const body = inside.filter((line) => !isMarker("Begin")(line) && !isMarker("End")(line));
  return sectionsOf(body, (line) => HEADER.test(line)).map(parseSection);
}

function parseSection([header = "", ...body]: string[]): Operation {
  const [, verb, name = ""] = HEADER.exec(header) ?? [];
  const path = name.trim();
  if (verb === "Delete") {
    return { kind: "delete", path };
  }
  if (verb === "Add") {
    return { kind: "add", path, content: contentOf(body) };
  }
  const moveTo = MOVE.exec(body[0] ?? "")?.[1]?.trim();
  return { kind: "update", path, moveTo, hunks: parseHunks(body.slice(moveTo === undefined ? 0 : 1)) };
}
