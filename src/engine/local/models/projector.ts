import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { Failure } from "../../../core/failure.ts";
import { listFolder } from "../../../platform/paths.ts";
import type { CheckedModel } from "./check.ts";
import { readGgufHeader } from "./gguf-header.ts";
import { modelKey, quantIn, variantsIn } from "./variants.ts";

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

/** The projector that lies with a model: under plank's name, or as llama.cpp, LM Studio and the hub keep one. */
export function findProjector(model: string): string | undefined {
  if (existsSync(projectorBeside(model))) {
    return projectorBeside(model);
  }
  const folder = dirname(model);
  // A repository keeps each split model in a folder named for its quantisation, and the projector above them.
  const isQuantFolder = quantIn(basename(folder)) === basename(folder).toUpperCase();
  return projectorIn(folder, model) ?? (isQuantFolder ? projectorIn(dirname(folder), model) : undefined);
}

/** Another model's projector can load and then show nonsense, so among several models the name must match. */
function projectorIn(folder: string, model: string): string | undefined {
  const names = listFolder(folder);
  const key = modelKey(model);
  const isNamedForIt = (name: string) => modelKey(name) !== "" && key.startsWith(modelKey(name));
  const isAlone = variantsIn(names).every(({ names: [first = ""] }) => modelKey(first) === key);
  const name = chooseProjector(names.filter(isNamedForIt)) ?? (isAlone ? chooseProjector(names) : undefined);
  return name && join(folder, name);
}

export function checkProjector(path: string): CheckedModel {
  if (readGgufHeader(path).values.get("general.architecture") !== "clip") {
    throw new Failure(`${path} is not a vision projector (mmproj).`);
  }
  return { path, name: basename(path), files: [path] };
}
