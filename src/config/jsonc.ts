import { readFileSync } from "node:fs";
import { type ParseError, parse, printParseErrorCode } from "jsonc-parser/lib/esm/main.js";
import { Failure, describeError, errorCode } from "../core/failure.ts";
import { type JsonObject, isJsonObject } from "../core/json.ts";
import { decodeTypedText } from "../core/typed-text.ts";

/** Reads a hand-written JSON file. A missing or blank one is empty; a broken one throws, naming the line. */
export function readJsonFile(path: string): JsonObject {
  const text = readText(path);
  const errors: ParseError[] = [];
  const value: unknown = parse(text, errors, { allowTrailingComma: true, allowEmptyContent: true }) ?? {};
  const [first] = errors;
  if (first !== undefined) {
    const line = text.slice(0, first.offset).split("\n").length;
    const problem = printParseErrorCode(first.error).replaceAll(/\B[A-Z]/g, " $&");
    throw new Failure(`${path}:${line}: ${problem.toLowerCase()}`);
  }
  if (!isJsonObject(value)) {
    throw new Failure(`${path}:1: expected an object in braces`);
  }
  return value;
}

function readText(path: string): string {
  try {
    return decodeTypedText(readFileSync(path));
  } catch (error) {
    if (errorCode(error) === "ENOENT" || errorCode(error) === "ENOTDIR") {
      return "";
    }
    throw new Failure(`${path}: ${describeError(error)}`);
  }
}
