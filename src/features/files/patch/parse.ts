import { Failure } from "../../../core/failure.ts";
import { asLfText } from "../open.ts";
import { isEnvelope, parseEnvelope } from "./envelope.ts";
import type { Operation } from "./hunks.ts";
import { parseUnified } from "./unified.ts";

export function parsePatch(patch: string): Operation[] {
  const lines = asLfText(patch).split("\n");
  const operations = isEnvelope(lines) ? parseEnvelope(lines) : parseUnified(lines);
  if (operations.length === 0 || operations.flatMap(pathsOf).includes("")) {
    throw new Failure(
      'the patch names no file. Start each part with "*** Update File: PATH", or with --- and +++ lines.',
    );
  }
  return operations;
}

function pathsOf(operation: Operation): (string | undefined)[] {
  return operation.kind === "update" ? [operation.path, operation.moveTo] : [operation.path];
}
