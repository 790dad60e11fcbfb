import { basename } from "node:path";
import { Failure } from "../../../core/failure.ts";
import type { CheckedModel } from "./check.ts";
import { readGgufHeader } from "./gguf-header.ts";

/** Half precision loses nothing that shows, and every backend runs it. */
const PREFERRED = [/(?<!b)f(p)?16/i, /bf16/i, /q8_0/i];

/** The vision projector to fetch from among a repository's files. */
export function chooseProjector(paths: string[]): string | undefined {
  const all = paths.filter((path) => /mmproj.*\.gguf$/i.test(basename(path))).sort();
  return PREFERRED.flatMap((kind) => all.filter((path) => kind.test(basename(path))))[0] ?? all[0];
}

/** A projector lies beside its model under this name, so that each model's files are its own to remove. */
export function projectorBeside(model: string): string {
  return `${model}.mmproj`;
}

export function checkProjector(path: string): CheckedModel {
  if (readGgufHeader(path).values.get("general.architecture") !== "clip") {
    throw new Failure(`${path} is not a vision projector (mmproj).`);
  }
  return { path, name: basename(path), files: [path] };
}
