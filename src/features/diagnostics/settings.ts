import { z } from "zod";
import { type Kind, flag, integer, liveSetting, setting, textList } from "../../config/setting.ts";

const word = z.string().regex(/^[^\0]*$/);
const extension = (given: string) => given.toLowerCase().replace(/^\*?\.?/, ".");

/** An entry of `lsp.servers`. Under the name of a ready server, it replaces only the fields that it has. */
const server = z.strictObject({
  command: word.min(1).optional(),
  args: z.array(word).optional(),
  extensions: textList.schema.transform((list) => list.map(extension)).optional(),
  languageId: word.min(1).optional(),
  rootFiles: textList.schema.optional(),
  env: z.record(z.string().regex(/^[A-Za-z_]\w*$/), word).optional(),
  initializationOptions: z.record(z.string(), z.unknown()).optional(),
  settings: z.record(z.string(), z.unknown()).optional(),
  /** False for a server whose pushed diagnostics are better than those that it gives when asked. */
  pull: flag.schema.optional(),
});

export type ServerEntry = z.output<typeof server>;
/** `false` turns a server off. */
export type ServerEntries = Record<string, ServerEntry | false>;

const servers: Kind<ServerEntries> = {
  schema: z.record(z.string().regex(/^[\w.+-]{1,64}$/), z.union([z.literal(false), server])),
  expected: `an object that maps each name to false, or to an object with any of ${Object.keys(server.shape).join(", ")}`,
};

export const diagnosticsSettings = {
  "lsp.enabled": setting(
    flag,
    false,
    "Whether the model may ask language servers for diagnostics.",
    "trusted",
  ),
  "lsp.settleTimeoutMs": liveSetting(
    integer(50, 300_000),
    5000,
    "A call waits for a language server at most twice this long, plus a second.",
  ),
  "lsp.servers": setting(
    servers,
    {},
    "Language servers of your own, and changes to the ready ones.",
    "trusted",
  ),
};
