import { readdirSync } from "node:fs";
import { join } from "node:path";
import { Failure } from "../../core/failure.ts";
import { explainFileError } from "../../platform/files/entry.ts";
import type { DocumentOptions } from "./converter.ts";
import type { Language } from "./protocol.ts";

const SUFFIX = /\.traineddata(\.gz)?$/;
const EMBEDDED = "eng";

/** The language that is named, or else the only one in the folder, or else English. */
export function chooseLanguage({ languagesFolder: folder, language }: DocumentOptions): Language {
  const files = folder === undefined ? [] : languageFiles(folder);
  const names = files.map((file) => file.replace(SUFFIX, ""));
  const name = language ?? (names.length === 1 ? names[0] : undefined) ?? EMBEDDED;
  const file = files[names.indexOf(name)];
  if (folder !== undefined && file !== undefined) {
    return { file: join(folder, file) };
  }
  if (name === EMBEDDED) {
    return { file: undefined };
  }
  const known = [...new Set([EMBEDDED, ...names])].join(", ");
  throw new Failure(
    `documents.language is "${name}", but documents.languagesFolder has no ${name}.traineddata. Available: ${known}.`,
  );
}

function languageFiles(folder: string): string[] {
  try {
    return readdirSync(folder)
      .filter((file) => SUFFIX.test(file))
      .sort();
  } catch (error) {
    throw explainFileError(error, `documents.languagesFolder (${folder})`);
  }
}
