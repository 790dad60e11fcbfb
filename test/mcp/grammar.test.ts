import { afterAll, expect, test } from "bun:test";
import * as fc from "fast-check";
import { compileSchema } from "../../src/core/json-schema.ts";
import { simplifySchema } from "../../src/features/mcp/schema.ts";
import { serverName, toolName } from "../../src/features/mcp/tools.ts";
import { families, familyModel, switchTool } from "../engine/families.ts";
import { job, openRuntime, request, scratchHome, spell, user } from "../support/engine.ts";
import { awkwardSchemas } from "./support.ts";

const home = scratchHome();
afterAll(() => home[Symbol.dispose]());

const simplified = Object.entries(awkwardSchemas).map(([name, schema]) => ({
  name: `mcp__a__${name}`,
  description: "",
  parameters: simplifySchema(schema),
}));

test.each(Object.entries(families))(
  "%s holds every awkward schema in its grammar and its template",
  async (_name, family) => {
    using runtime = openRuntime(home, await familyModel(family));
    const forced = {
      callable: simplified,
      toolChoice: "required",
      thinking: "off",
      sampling: { maxTokens: 100, seed: 1 },
    };
    const reply = runtime.generate(request([user("Go")], forced), job());
    expect(reply.trace.sampled.length).toBeGreaterThan(0);
    const prompt = runtime.chat.dialect.render(
      { system: "S", tools: simplified, project: "" },
      [user("Go")],
      null,
      String,
    );
    expect(prompt).toContain("mcp__a__unions");
  },
);

test("the same schemas break a grammar as they come, and once simplified hold no model's marker", async () => {
  using runtime = openRuntime(home, await familyModel(families.qwen3));
  const callable = Object.entries(awkwardSchemas).map(([name, parameters]) => ({
    name,
    description: "",
    parameters,
  }));
  expect(() =>
    runtime.generate(request([user("Go")], { callable, toolChoice: "required" }), job()),
  ).toThrow();
  expect(JSON.stringify(simplified)).not.toMatch(/<\|im_|\[INST\]/);
});

test("a tool that is found can be forced, and only new tokens are read", async () => {
  using runtime = openRuntime(home, await familyModel(families.qwen3));
  // A seeded request reuses only what seeded ones computed.
  const opening = { callable: [switchTool], thinking: "off", sampling: { maxTokens: 12, seed: 1 } };
  const first = runtime.generate(request([user("Go")], opening), job());
  const found = { ...switchTool, name: "mcp__a__switch" };
  const forced = { callable: [switchTool, found], toolChoice: { name: found.name }, thinking: "off" };
  const next = request([user("Go"), first, user("Now")], {
    ...forced,
    sampling: { maxTokens: 400, seed: 1 },
  });
  const second = runtime.generate(next, job());
  expect(second.calls[0]?.name, spell(runtime, second.trace.sampled)).toBe(found.name);
  expect(second.usage.reusedTokens).toBeGreaterThanOrEqual(
    first.usage.promptTokens + first.trace.sampled.length - 1,
  );
});

const keywords =
  "type properties items anyOf oneOf allOf $ref enum const required additionalProperties a".split(" ");
const { soup } = fc.letrec((tie) => ({
  soup: fc.dictionary(fc.constantFrom(...keywords), tie("value"), { maxKeys: 5 }),
  value: fc.oneof(
    { maxDepth: 4 },
    fc.constantFrom(
      "object",
      "array",
      "string",
      "null",
      "a",
      "#",
      "#/properties/a",
      "#/allOf/0",
      true,
      null,
      1,
    ),
    tie("soup"),
    fc.array(tie("value"), { maxLength: 3 }),
  ),
}));

test("anything at all becomes a small, valid schema of an object", async () => {
  const property = fc.asyncProperty(soup, async (inner) => {
    const schema = simplifySchema({ ...inner, properties: { a: inner } });
    expect(schema.type).toBe("object");
    expect(JSON.stringify(schema).length).toBeLessThan(50_000);
    await compileSchema(schema, "it");
  });
  await fc.assert(property, { seed: 1, numRuns: 50 });
});

test("any name becomes one that providers take, under its own server", async () => {
  const text = fc.string({ unit: "binary", minLength: 1, maxLength: 80 });
  const property = fc.asyncProperty(text, text, async (server, tool) => {
    const name = toolName(serverName(server), tool);
    expect(name).toMatch(/^[\w-]{1,64}$/);
    expect(name.split("__")[1]).toBe(serverName(server));
  });
  await fc.assert(property, { seed: 1 });
});
