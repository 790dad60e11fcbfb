// Some paths cannot be typed back: Qwen puts spaces around Latin letters in Chinese, and macOS names screenshots with U+202F.
import { lstatSync } from "node:fs";
import { isAbsolute } from "node:path";
import { orUndefined } from "../../core/failure.ts";
import { type ToolOutput, effectsOf, traitsOf, withWarnings } from "../../core/tool.ts";
import type { ResolvedCall, Turn } from "../../core/turn.ts";
import { expandHome, listFolder } from "../../platform/paths.ts";
import { foldLookalikes } from "./match/locate.ts";

const CJK = "[\\p{scx=Han}\\p{scx=Hiragana}\\p{scx=Katakana}\\p{scx=Hangul}\\uff00-\\uffef]";
/** Only these are overlooked: `my file` and `myfile` may well be two files. */
const SPACE_BESIDE_CJK = new RegExp(`(?<=${CJK}) +(?!${CJK})|(?<!${CJK}) +(?=${CJK})`, "gu");
const PATCH_HEADER = /^(?:\*\*\* |--- |\+\+\+ |diff --git |rename (?:from|to) ).*/gm;

/** Runs a call with each missing path replaced by the one on disk that differs only in such ways. */
export async function withStoredSpelling(
  call: ResolvedCall,
  next: (call: ResolvedCall) => Promise<ToolOutput>,
  { cwd }: Turn,
): Promise<ToolOutput> {
  const effects = traitsOf(call.tool.spec.name).subject === "path" ? effectsOf(call.tool, call.args) : [];
  const given = new Set(effects.flatMap((effect) => ("path" in effect ? [effect.path] : [])));
  // A call that has both spellings, as a rename does, tells them apart.
  const stored = new Map(
    [...given]
      .map((path) => [path, storedSpelling(cwd, path)] as const)
      .filter(([, path]) => !given.has(path)),
  );
  if (stored.size === 0) {
    return next(call);
  }
  const output = await next({ ...call, args: respell(call.args, stored) });
  const remarks = [...stored.values()].map((path) => `[The path was taken to mean ${path}]`);
  return withWarnings(output, ...remarks);
}

function respell(args: ResolvedCall["args"], stored: Map<string, string>): ResolvedCall["args"] {
  const { path, paths, patch } = args;
  const inHeader = (line: string) =>
    [...stored].reduce((result, [given, meant]) => result.replaceAll(given, () => meant), line);
  return {
    ...args,
    ...(typeof path === "string" && { path: stored.get(path) ?? path }),
    ...(Array.isArray(paths) && { paths: paths.map((each) => stored.get(String(each)) ?? String(each)) }),
    ...(typeof patch === "string" && { patch: patch.replace(PATCH_HEADER, inHeader) }),
  };
}

/** Part by part, so that a new file goes into the folder that exists. */
function storedSpelling(cwd: string, given: string): string {
  const locate = (path: string) => (isAbsolute(expandHome(path)) ? expandHome(path) : `${cwd}/${path}`);
  const exists = (path: string) => orUndefined(() => lstatSync(locate(path))) !== undefined;
  if (exists(given)) {
    return given;
  }
  let path = "";
  for (const part of given.split("/")) {
    const names = exists(path + part) ? [] : listFolder(locate(path));
    const [only, ...others] = names.filter((name) => fold(name) === fold(part));
    path += `${only !== undefined && others.length === 0 ? only : part}/`;
  }
  return path.slice(0, -1);
}

function fold(name: string): string {
  const visible = foldLookalikes(name.normalize()).replaceAll(/\p{Cf}/gu, "");
  return visible.replaceAll(/\p{Zs}/gu, " ").replaceAll(SPACE_BESIDE_CJK, "");
}
