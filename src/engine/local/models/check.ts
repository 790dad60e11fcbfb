import { existsSync, realpathSync } from "node:fs";
import { basename } from "node:path";
import { Failure, orUndefined } from "../../../core/failure.ts";
import { type GgufHeader, readGgufHeader } from "./gguf-header.ts";
import { allParts, parseSplitName } from "./variants.ts";

export interface CheckedModel {
  /** The file to hand to llama.cpp. */
  path: string;
  name: string;
  /** `path`, and any further parts. */
  files: string[];
}

/** Refuses, with one clear line, a model that native code would fail or crash on. It reads headers only. */
export function checkModel(given: string, header = readGgufHeader(given)): CheckedModel {
  checkKind(given, header);
  const parts = Number(header.values.get("split.count") ?? 1);
  const files = parts > 1 ? checkParts(given, header, parts) : [given];
  if (files.length === 1 && header.tensors === 0) {
    throw new Failure(`${given} holds no weights.`);
  }
  const path = files[0] ?? given;
  return { path, name: basename(parseSplitName(path).stem), files };
}

/** An embedding model would load, and then fail to generate or write nonsense. */
export function checkChatModel(given: string): CheckedModel {
  const header = readGgufHeader(given);
  if (makesEmbeddings(header)) {
    throw new Failure(
      `${given} is an embedding model, which cannot chat. To search with it, set index.embeddingModel.`,
    );
  }
  return checkModel(given, header);
}

/** Pooling is 1 for the mean, 2 for the first token and 3 for the last. A reranker's is 4. */
export function makesEmbeddings(header: GgufHeader): boolean {
  return [1, 2, 3].includes(Number(ownValue(header, "pooling_type")));
}

/** A file that cannot be read is not one. Its fault is reported when it is loaded. */
export function isEmbeddingModel(path: string): boolean {
  return orUndefined(() => makesEmbeddings(readGgufHeader(path))) ?? false;
}

/** The value of a key that starts with the name of the model's architecture. */
export function ownValue({ values }: GgufHeader, key: string): string | number | undefined {
  return values.get(`${values.get("general.architecture")}.${key}`);
}

function checkKind(path: string, { values }: GgufHeader): void {
  if (values.get("general.architecture") === "clip") {
    throw new Failure(`${path} is a vision projector (mmproj), not a language model.`);
  }
  const type = values.get("general.type");
  if (type === "adapter" || type === "imatrix") {
    throw new Failure(`${path} is an ${type} file, not a language model.`);
  }
}

function checkParts(given: string, header: GgufHeader, parts: number): string[] {
  // llama.cpp finds the other parts by name, and a link may have dropped the numbers.
  const path = parseSplitName(given).parts === parts ? given : realpathSync(given);
  const named = parseSplitName(path);
  const part = partNumber(header);
  if (named.parts !== parts || named.part !== part) {
    const ending = `-${String(part).padStart(5, "0")}-of-${String(parts).padStart(5, "0")}.gguf`;
    throw new Failure(`${given} is part ${part} of ${parts}, so its name must end in ${ending}.`);
  }
  const files = allParts(path);
  if (part !== 1) {
    throw new Failure(`${given} is part ${part} of ${parts}. Name the first part instead: ${files[0]}`);
  }
  for (const [index, file] of files.entries()) {
    if (!existsSync(file)) {
      throw new Failure(`Part ${index + 1} of ${parts} of the model is missing: ${file}`);
    }
    if (index > 0 && partNumber(readGgufHeader(file)) !== index + 1) {
      throw new Failure(`${file} is not part ${index + 1} of a model, although its name says so.`);
    }
  }
  return files;
}

function partNumber({ values }: GgufHeader): number {
  return Number(values.get("split.no") ?? 0) + 1;
}
