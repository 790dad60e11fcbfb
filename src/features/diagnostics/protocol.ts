import { basename } from "node:path";
import { z } from "zod";
import { isJsonObject } from "../../core/json.ts";
import { clipText } from "../../core/text.ts";
import type { Definition } from "./definitions.ts";

export const SEVERITY = { error: 1, warning: 2, information: 3, hint: 4 } as const;
export const FILE_CHANGE = { created: 1, changed: 2, deleted: 3 } as const;
export type FileChange = (typeof FILE_CHANGE)[keyof typeof FILE_CHANGE];

/** ContentModified, ServerCancelled and RequestCancelled. */
export const ASK_AGAIN_CODES = [-32_801, -32_802, -32_800];

const LONGEST_DETAIL = 900;

const diagnostic = z.object({
  /** From 0, in UTF-16 units. */
  range: z.object({ start: z.object({ line: z.number(), character: z.number() }) }),
  severity: z.number().nullish(),
  code: z.union([z.string(), z.number()]).nullish(),
  message: z.union([z.string(), z.object({ value: z.string() }).transform(({ value }) => value)]),
});
export type Diagnostic = z.output<typeof diagnostic>;

/** Servers written in Go send an empty list as null. */
const diagnostics = z
  .array(diagnostic)
  .nullable()
  .transform((list) => list ?? []);

export const published = z.object({ uri: z.string(), version: z.number().nullish(), diagnostics });
/** No earlier result is ever named, so a report may not be of the kind `unchanged`. */
export const fullReport = z.object({ items: diagnostics });
export const initialized = z.object({
  capabilities: z.object({
    diagnosticProvider: z.union([z.boolean(), z.object({ identifier: z.string().nullish() })]).nullish(),
    textDocumentSync: z.union([z.number(), z.object({ save: z.unknown().optional() })]).nullish(),
    executeCommandProvider: z.object({ commands: z.array(z.string()).nullish() }).nullish(),
  }),
  serverInfo: z.object({ name: z.string() }).nullish(),
});
export const registrations = z.object({
  registrations: z.array(
    z.object({ id: z.string(), method: z.string(), registerOptions: z.unknown().optional() }),
  ),
});
/** The misspelling is the specification's. */
export const unregistrations = z.object({ unregisterations: z.array(z.object({ id: z.string() })) });
export const configurationItems = z.object({ items: z.array(z.object({ section: z.string().nullish() })) });
export const progress = z.object({
  token: z.union([z.string(), z.number()]),
  value: z.object({ kind: z.string().optional(), title: z.string().optional() }),
});
export const shownMessage = z.object({ type: z.number(), message: z.string() });
/** rust-analyzer's `experimental/serverStatus`. */
export const serverStatus = z.object({
  health: z.string(),
  quiescent: z.boolean(),
  message: z.string().nullish(),
});

export function uriOf(path: string): string {
  return `file://${path.toWellFormed().split("/").map(encodeURIComponent).join("/")}`;
}

/** Servers differ in what they escape, so addresses are compared as paths. */
export function pathOf(uri: string): string {
  const path = uri.replace(/^file:(\/\/[^/]*)?/, "");
  try {
    return decodeURIComponent(path);
  } catch {
    return path;
  }
}

export function workspaceFolders(root: string) {
  return [{ uri: uriOf(root), name: basename(root) }];
}

export function initializeParameters({ initializationOptions, pull = true }: Definition, root: string) {
  return {
    processId: process.pid,
    clientInfo: { name: "plank" },
    rootUri: uriOf(root),
    workspaceFolders: workspaceFolders(root),
    initializationOptions,
    capabilities: {
      general: { positionEncodings: ["utf-16"] },
      window: { workDoneProgress: true },
      workspace: {
        applyEdit: false,
        configuration: true,
        workspaceFolders: true,
        didChangeWatchedFiles: { dynamicRegistration: true, relativePatternSupport: true },
      },
      textDocument: {
        synchronization: { didSave: true },
        publishDiagnostics: { versionSupport: true },
        diagnostic: pull ? { dynamicRegistration: true } : undefined,
      },
      experimental: { serverStatusNotification: true },
    },
  };
}

/** A section that the user has not set is null. Some servers ask for their start-up options under their own name. */
export function configurationOf(
  { name, settings, initializationOptions }: Definition,
  section = "",
): unknown {
  const all = { [name]: initializationOptions, ...settings };
  const inner = (value: unknown, key: string) =>
    isJsonObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
  return section === ""
    ? (settings ?? {})
    : (inner(all, section) ?? section.split(".").reduce(inner, all) ?? null);
}

/** A server's words as one short line, with nothing in it that a terminal would obey. */
export function shortLine(text: string, longest = LONGEST_DETAIL): string {
  const plain = Bun.stripANSI(text.slice(0, longest * 10))
    .replaceAll(/[\s\p{Cc}\p{Bidi_Control}]+/gu, " ")
    .trim();
  return clipText(plain, longest).toWellFormed();
}
