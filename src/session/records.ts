import { z } from "zod";
import { parseJsonObject } from "../core/json.ts";
import type { Entry } from "./format.ts";

const text = z.string();
const tokens = z.array(z.number());

const prefix = z.object({
  system: text,
  tools: z.array(z.object({ name: text, description: text, parameters: z.object({}) })),
  project: text,
});

const message = z.discriminatedUnion("type", [
  z.object({ type: z.enum(["user", "note"]), text }),
  z.object({
    type: z.literal("assistant"),
    text,
    thinking: text,
    calls: z.array(z.object({ id: text, name: text, arguments: text })),
    stop: text,
    trace: z
      .object({
        key: text,
        offset: z.number(),
        cutFrom: z.number().optional(),
        framed: tokens,
        sampled: tokens,
      })
      .optional(),
  }),
  z.object({ type: z.literal("result"), callId: text, name: text, ok: z.boolean(), text }),
]);

const place = z.object({ id: z.int(), parent: z.int(), time: text });

const entry = z.discriminatedUnion("type", [
  place.extend({ type: z.literal("prefix"), prefix }),
  place.extend({ type: z.literal("message"), message }),
  place.extend({ type: z.literal("state"), key: text }),
  place.extend({
    type: z.literal("rebuild"),
    reason: text,
    messages: z.array(message),
    prefix: prefix.optional(),
  }),
  place.extend({ type: z.literal("checkpoint"), name: text }),
  place.extend({ type: z.literal("rollback") }),
]);

const header = z.object({
  type: z.literal("session"),
  version: z.int(),
  id: text,
  created: text,
  project: text,
  forkedFrom: text.optional(),
});

/** The first line of a log. */
export type Header = z.infer<typeof header>;

export function parseHeader(line: string): Header | undefined {
  return header.safeParse(parseJsonObject(line)).data;
}

/** All that a later format has to keep of the header. */
export function parseVersion(line: string): number | undefined {
  return header.pick({ type: true, version: true }).safeParse(parseJsonObject(line)).data?.version;
}

export function parseEntry(line: string): Entry | undefined {
  const value = parseJsonObject(line);
  return isEntry(value) ? value : undefined;
}

/** The schema only checks. The record itself is kept, with every field that the schema does not name. */
function isEntry(value: unknown): value is Entry {
  return entry.safeParse(value).success;
}
