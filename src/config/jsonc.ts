import { readFileSync, statSync } from "node:fs";
import {
  type Node,
  type ParseError,
  getNodeValue,
  parseTree,
  printParseErrorCode,
} from "jsonc-parser/lib/esm/main.js";
import { Failure, describeError, errorCode } from "../core/failure.ts";
import type { JsonObject } from "../core/json.ts";
import { decodeTypedText } from "../platform/files/codec.ts";

const LARGEST_FILE = 1_000_000;

/** A hand-written JSON file. A missing or blank one has no `root`. */
export interface JsonDocument {
  text: string;
  root: Node | undefined;
}

export interface JsonEntry {
  /** The names that lead to the value, joined with dots. */
  name: string;
  value: unknown;
  node: Node;
}

/** Reads a hand-written JSON file. A missing or blank one is empty; a broken one throws, naming the line. */
export function readJsonFile(path: string): JsonObject {
  const { root } = readJsonDocument(path);
  return root === undefined ? {} : (valueOf(root) as JsonObject);
}

export function readJsonDocument(path: string): JsonDocument {
  return parseJsonDocument(path, readText(path));
}

export function parseJsonDocument(path: string, text: string): JsonDocument {
  const errors: ParseError[] = [];
  const root = parseTree(withPlainSpaces(text), errors, {
    allowTrailingComma: true,
    allowEmptyContent: true,
  });
  const [first] = errors;
  if (first !== undefined) {
    throw new Failure(`${path}:${text.slice(0, first.offset).split("\n").length}: ${explain(first, text)}`);
  }
  if (root !== undefined && root.type !== "object") {
    throw new Failure(`${path}:1: expected an object in braces`);
  }
  return { text, root };
}

/**
 * Every value in the order written, a repeated name too, going into objects until `isLeaf`.
 * So `{"engine": {"ctx": 1}}` and `{"engine.ctx": 1}` mean the same.
 */
export function entriesOf(
  object: Node | undefined,
  isLeaf: (name: string) => boolean,
  prefix = "",
): JsonEntry[] {
  return (object?.children ?? []).flatMap(({ children: [label, node] = [] }) => {
    const name = prefix + String(label?.value);
    if (node === undefined || name === "$schema" || /^(\/\/|#|[_$]comment)/.test(String(label?.value))) {
      return [];
    }
    return node.type === "object" && !isLeaf(name)
      ? entriesOf(node, isLeaf, `${name}.`)
      : [{ name, value: valueOf(node), node }];
  });
}

/** The parser's own objects have no prototype. */
function valueOf(node: Node): unknown {
  return structuredClone(getNodeValue(node));
}

/** Text that is pasted from a web page brings unusual spaces. Those in strings stay, and so do all offsets. */
function withPlainSpaces(text: string): string {
  return text.replaceAll(/"(?:[^"\\\n]|\\.)*"|[\u00a0\u2000-\u200b\u202f\u3000\ufeff]/g, (found) =>
    found.length > 1 ? found : " ",
  );
}

function explain({ error, offset, length }: ParseError, text: string): string {
  const found = text.slice(offset, offset + Math.min(length, 30));
  if (/^['‘’“”]/.test(found)) {
    return `${found} needs straight double quotes`;
  }
  if (found.startsWith("#")) {
    return "a comment starts with //";
  }
  const problem = printParseErrorCode(error)
    .replaceAll(/\B[A-Z]/g, " $&")
    .toLowerCase();
  if (problem === "invalid symbol") {
    return `${found} is not JSON: names and text need double quotes, and true, false and null are lower case`;
  }
  return found === "" ? `${problem} at the end of the file` : `${problem} at ${found}`;
}

/** A cloned project can make the name a link to a device or a pipe. */
function readText(path: string): string {
  try {
    const status = statSync(path);
    if (!status.isFile() || status.size > LARGEST_FILE) {
      throw new Error(status.isFile() ? "it is larger than 1 MB" : "it is not a regular file");
    }
    return decodeTypedText(readFileSync(path));
  } catch (error) {
    if (errorCode(error) === "ENOENT" || errorCode(error) === "ENOTDIR") {
      return "";
    }
    throw new Failure(`${path}: ${describeError(error)}`);
  }
}
