// For a call that plank forces. The model did not choose to make it, so it is held to the tool's own arguments: each at
// most once, the required ones all there, in any order.
import type { ToolSpec } from "../../../core/conversation.ts";
import { ANY_VALUE, propertiesOf, requiredOf } from "../../../core/json-schema.ts";
import { type JsonObject, isJsonObject } from "../../../core/json.ts";
import { jsonArguments } from "./call-grammar.ts";
import type { Peg } from "./peg.ts";

/** A tool whose arguments llama.cpp lists as alternatives, which `holdArguments` then puts under its own rule. */
export function withoutOrder(tool: ToolSpec): ToolSpec {
  return { ...tool, parameters: { ...tool.parameters, required: [] } };
}

/** Edits a tree that was built for the tool `withoutOrder`. */
export function holdArguments(peg: Peg, { name, parameters }: ToolSpec): void {
  const rule = peg.ruleNamed(`tool-${name}`);
  if (rule === undefined || Object.keys(propertiesOf(parameters)).length === 0) {
    return;
  }
  for (const id of jsonArguments(peg, rule)) {
    peg.replace(id, heldObject(peg, parameters));
  }
  const holdsArguments = (id: number | undefined) => peg.tagged("tool-arg", id).length > 0;
  const [list, ...others] = peg
    .find(({ type, tag }) => type === "repetition" || tag === "tool-arg", rule)
    .filter(holdsArguments);
  const step = peg.node(list).child;
  if (
    list !== undefined &&
    step !== undefined &&
    others.length === 0 &&
    peg.node(list).type === "repetition"
  ) {
    const members = Object.keys(propertiesOf(parameters)).map((key) => [key, only(peg, step, key)] as const);
    peg.replace(list, anyOrder(peg, new Map(members), requiredOf(parameters), peg.sequence()));
  }
}

/** The arguments as one JSON object. */
export function heldObject(peg: Peg, parameters: JsonObject): number {
  const comma = peg.sequence(",", peg.space());
  const members = anyOrder(peg, jsonMembers(peg, parameters), requiredOf(parameters), comma);
  return peg.sequence("{", peg.space(), members, peg.space(), "}");
}

/** Stands for the keys that a schema does not list. */
const OTHER_KEYS = Symbol("other keys");
type Members = Map<string | typeof OTHER_KEYS, number>;

function jsonMembers(peg: Peg, parameters: JsonObject): Members {
  const member = (key: number | string, schema: unknown) =>
    peg.rule(() =>
      peg.sequence(key, peg.space(), ":", peg.space(), peg.json(isJsonObject(schema) ? schema : ANY_VALUE)),
    );
  const members: Members = new Map();
  for (const [key, schema] of Object.entries(propertiesOf(parameters))) {
    members.set(key, member(JSON.stringify(key), schema));
  }
  if (parameters.additionalProperties) {
    members.set(OTHER_KEYS, member(peg.json({ type: "string" }), parameters.additionalProperties));
  }
  return members;
}

/** `step` reads any one argument. This is a copy that reads only `key`. */
function only(peg: Peg, step: number, key: string): number {
  const { type, children = [] } = peg.node(step);
  if (type === "sequence") {
    return peg.sequence(...children.map((child) => only(peg, child, key)));
  }
  const reads = (id: number) =>
    peg.tagged("tool-arg-name", id).some((name) => peg.node(peg.node(name).child).literal === key);
  return children.find(reads) ?? step;
}

/** Each set of arguments given so far needs a rule, so only this many are counted. Any others may repeat. */
const MOST_COUNTED = 6;

function anyOrder(peg: Peg, members: Members, required: string[], separator: number): number {
  const named = [...members.keys()].filter((key) => typeof key === "string");
  const needed = named.filter((key) => required.includes(key));
  const counted: unknown[] = [...new Set([...needed, ...named])].slice(0, MOST_COUNTED);
  const neededBits = 2 ** Math.min(needed.length, MOST_COUNTED) - 1;
  const rules = new Map<number, number>();
  const next = (given: number, before: number[]): number => {
    const options = [...members].flatMap(([key, member]) => {
      const bit = counted.includes(key) ? 1 << counted.indexOf(key) : 0;
      return given & bit ? [] : [peg.sequence(...before, member, after(given | bit))];
    });
    const any = peg.choice(...options);
    return (given & neededBits) === neededBits && options.length > 0 ? peg.optional(any) : any;
  };
  const after = (given: number): number => {
    // llama.cpp cannot read a rule that is empty.
    if (given === 2 ** members.size - 1) {
      return peg.sequence();
    }
    return (
      rules.get(given) ??
      peg.rule((rule) => {
        rules.set(given, rule);
        return next(given, [separator]);
      })
    );
  };
  return next(0, []);
}
