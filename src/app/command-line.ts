import type { CommandLine } from "../config/configured.ts";
import { resolve } from "node:path";
import mri from "mri";
import { type Settings, describeSetting } from "../config/schema.ts";
import { UsageError } from "../core/failure.ts";
import { nearestWord } from "../core/text.ts";
import { expandHome, isFolder } from "../platform/paths.ts";
import { type Flag, flags, needsValue } from "./flags.ts";
import "./settings.ts";

export function parseCommandLine(argv: string[]): CommandLine {
  const { joined, words } = normalise(argv);
  const parsed = mri<Record<string, string | string[] | undefined>>(joined, { string: flags.map(keyOf) });
  const values = (name: string) =>
    [parsed[asKey(name)] ?? []].flat().map((marked) => marked.slice(VALUE_MARK.length));
  const value = (name: string) => values(name).at(-1);
  const has = (name: string) => value(name) !== undefined;
  return {
    words,
    value,
    has,
    settings: settingsFrom(joined, value),
    addedFolders: values("add-dir").map(addedFolder),
  };
}

function addedFolder(given: string): string {
  const folder = resolve(expandHome(given));
  if (given === "" || !isFolder(folder)) {
    throw new UsageError(`--add-dir is ${JSON.stringify(given)}, expected a folder that exists.`);
  }
  return folder;
}

/** As if the flag had been given that value. */
export function withFlag(commandLine: CommandLine, flag: string, value: string): CommandLine {
  return {
    ...commandLine,
    value: (name) => (name === flag ? value : commandLine.value(name)),
    has: (name) => name === flag || commandLine.has(name),
  };
}

/** mri takes a value that is empty or starts with a dash for no value at all, so each one is marked. */
const VALUE_MARK = ":";

/** mri reads `no-` as negation. */
function asKey(name: string): string {
  return name.replaceAll("-", "_");
}

function nameOf(flag: Flag): string {
  return (flag.names.at(-1) ?? "").replace(/^-+/, "");
}

function keyOf(flag: Flag): string {
  return asKey(nameOf(flag));
}

/** Rewrites each flag as `--key=:value`, the one form that mri never reinterprets, and rejects the unknown. */
function normalise(argv: string[]): { joined: string[]; words: string[] } {
  const pending = [...argv];
  const joined: string[] = [];
  const words: string[] = [];
  for (let argument = pending.shift(); argument !== undefined; argument = pending.shift()) {
    if (argument === "--") {
      words.push(...pending.splice(0));
    } else if (argument.startsWith("-")) {
      joined.push(joinValue(argument, pending));
    } else {
      words.push(argument);
    }
  }
  return { joined, words };
}

function joinValue(argument: string, pending: string[]): string {
  const [spelling = "", attached] = argument.split(/=(.*)/s);
  const flag = findFlag(spelling);
  if (flag.value === undefined && attached !== undefined) {
    throw new UsageError(`${spelling} takes no value.`);
  }
  const takesNext = needsValue(flag) || (flag.value !== undefined && pending[0]?.startsWith("-") === false);
  const value = attached ?? (takesNext ? pending.shift() : "");
  if (value === undefined) {
    throw new UsageError(`${spelling} needs a value: ${flag.value}.`);
  }
  return `--${keyOf(flag)}=${VALUE_MARK}${value}`;
}

function findFlag(spelling: string): Flag {
  const flag = flags.find((candidate) => candidate.names.includes(spelling));
  if (flag === undefined) {
    const longNames = flags.flatMap(({ names }) => names).filter((name) => name.length > 2);
    const nearest = spelling.length > 2 ? nearestWord(spelling, longNames) : undefined;
    throw new UsageError(`Unknown flag ${spelling}. ${nearest ? `Did you mean ${nearest}?` : "See --help."}`);
  }
  return flag;
}

/** In the order given, so that the last of `--think --nothink` wins. */
function settingsFrom(joined: string[], value: CommandLine["value"]): Partial<Settings> {
  const settings: Partial<Settings> = {};
  for (const argument of joined) {
    const flag = flags.find((candidate) => argument.startsWith(`--${keyOf(candidate)}=`));
    if (flag?.setting === undefined) {
      continue;
    }
    const given = flag.sets ?? value(nameOf(flag));
    const { schema, expected } = describeSetting(flag.setting);
    const result = schema.safeParse(given);
    if (!result.success) {
      throw new UsageError(`${flag.names.at(-1)} is "${given}", expected ${expected}.`);
    }
    Object.assign(settings, { [flag.setting]: result.data });
  }
  return withEngineChoice(settings);
}

/** `-m` means a local model even when a settings file names a provider. Paths hold through `--chdir`. */
function withEngineChoice(settings: Partial<Settings>): Partial<Settings> {
  const model = settings["engine.model"];
  const template = settings["engine.chatTemplate"];
  if (model !== undefined && settings["provider.name"] !== undefined) {
    throw new UsageError("-m runs a local model. To name a provider's model, use --model.");
  }
  if (model !== undefined) {
    settings["provider.name"] = undefined;
    settings["engine.model"] = /^(hf:|~\/)/.test(model) ? model : resolve(model);
  }
  const projector = settings["images.mmproj"];
  if (projector !== undefined && !/^(none$|~\/)/.test(projector)) {
    settings["images.mmproj"] = resolve(projector);
  }
  if (template !== undefined) {
    settings["engine.chatTemplate"] = resolve(template);
  }
  return settings;
}
