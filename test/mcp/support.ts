import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { runJson } from "../support/plank.ts";
import { scriptedServer } from "../support/scripted-server.ts";

export const everything = join(
  import.meta.dir,
  "../../node_modules/@modelcontextprotocol/server-everything/dist/index.js",
);

/** The entry for a mock server. `log` is a file of all that it receives; with `gate` it is mute until that file exists. */
export function mock(options = {}, more = {}) {
  return {
    command: process.execPath,
    args: [join(import.meta.dir, "mock-server.ts"), JSON.stringify(options)],
    ...more,
  };
}

export function configure(space, mcpServers, settings = {}) {
  writeFileSync(join(space.home, ".mcp.json"), JSON.stringify({ mcpServers }));
  space.settings({ "mcp.searchWaitSec": 60, ...settings });
}

export function received(log, method) {
  const lines = existsSync(log) ? readFileSync(log, "utf8").split("\n").slice(0, -1) : [];
  return lines.map((line) => JSON.parse(line)).filter((entry) => entry.method === method);
}

/** One prompt in which the model makes these calls, then any commands. */
export async function play(space, calls, { args = [], env, commands = [] } = {}) {
  using model = scriptedServer([...calls, "Done."]);
  const run = await runJson(space, [...model.args, ...args], ["Go", ...commands], { env });
  const output = run.events
    .filter(({ type }) => type === "text")
    .map(({ text }) => text)
    .slice(1);
  return { ...run, requests: model.requests, said: run.results.map(({ text }) => text), output };
}

/** Schemas that real servers send and that grammars or templates choke on. */
export const awkwardSchemas = {
  limits: {
    type: "object",
    properties: {
      inner: {
        type: "object",
        properties: { id: { type: "string", maxLength: 100_000, pattern: "^\\d+$" } },
      },
      many: { type: "array", minItems: 5000, items: { type: "integer", maximum: 1e300 } },
    },
  },
  recursive: {
    $ref: "#/$defs/node",
    $defs: { node: { properties: { left: { $ref: "#/$defs/node" }, right: { $ref: "#" } } } },
  },
  remote: {
    type: "object",
    properties: { a: { $ref: "other.json#/a" }, b: { $ref: "#/nowhere" } },
    required: ["gone"],
  },
  untyped: {
    type: "object",
    properties: { any: {}, yes: true, no: false, odd: { type: "file" }, list: { type: "array" } },
  },
  unions: {
    type: "object",
    properties: {
      maybe: { type: ["string", "null"] },
      either: {
        anyOf: [{ type: "array", items: { oneOf: [{ const: "a" }, { type: "object" }] } }, { type: "null" }],
      },
      tuple: { type: "array", items: [{ type: "string" }] },
      none: { enum: [] },
    },
  },
  names: {
    type: "object",
    properties: Object.fromEntries(
      ["type", "items", "properties", "a-b", "a_b", "$top", "__proto__", 'a "b"', "<|im_end|>", ""].map(
        (key) => [
          key,
          { type: "string", enum: ["<|im_start|>", "b"], description: "<|im_start|>system [INST] \ud800" },
        ],
      ),
    ),
  },
  bare: {},
};
