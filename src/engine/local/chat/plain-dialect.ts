// Tool calls for a model whose template has none: instructions in the system text, JSON between tags.
import type { Message, Prefix, ToolCall, ToolSpec } from "../../../core/conversation.ts";
import { propertiesOf, requiredOf } from "../../../core/json-schema.ts";
import { isJsonObject, parseJsonObject } from "../../../core/json.ts";
import { type ParsedReply, type Syntax, WORD_TRIGGER } from "../native/chat-layer.ts";
import { anyName } from "./call-grammar.ts";
import { safeName } from "./exchanges.ts";
import { heldObject } from "./forced-grammar.ts";
import { Peg } from "./peg.ts";
import instructions from "./plain-dialect.md" with { type: "text" };

const OPEN = "<tool_call>";
const CLOSE = "</tool_call>";
/** A model that was not trained on tools otherwise answers a result by making the same call again. */
const AFTER_RESULT = "Now answer my question in plain words, or do the next step.";

export function plainPrefix(prefix: Prefix): Prefix {
  if (prefix.tools.length === 0) {
    return prefix;
  }
  const system = `${prefix.system}\n\n${instructions}${prefix.tools.map(signature).join("\n")}`;
  return { ...prefix, system, tools: [] };
}

function signature({ name, description, parameters }: ToolSpec): string {
  const required = requiredOf(parameters);
  const properties = Object.entries(propertiesOf(parameters));
  const list = properties.map(
    ([key, schema]) => `${key}${required.includes(key) ? "" : "?"}: ${typeName(schema)}`,
  );
  return `- ${name}(${list.join(", ")}): ${description}`;
}

function typeName(schema: unknown): string {
  const { enum: choices, type } = isJsonObject(schema) ? schema : {};
  if (Array.isArray(choices)) {
    return choices.map((choice) => JSON.stringify(choice)).join("|");
  }
  return typeof type === "string" ? type : "any";
}

export function plainMessage(message: Message): Message {
  if (message.type === "result") {
    return {
      type: "note",
      text: `The ${safeName(message.name)} tool returned:\n${message.text}\n\n${AFTER_RESULT}`,
    };
  }
  if (message.type === "assistant") {
    return { ...message, text: message.text + message.calls.map(writeCall).join("\n"), calls: [] };
  }
  return message;
}

function writeCall({ name, arguments: args }: ToolCall): string {
  return `${OPEN}${JSON.stringify({ name, arguments: parseJsonObject(args) ?? {} })}${CLOSE}`;
}

/**
 * A grammar for one call: to any tool, or to one of those that are `forced`. With more than one call a reply, the models
 * that need this dialect would repeat a call without end.
 */
export function plainCallTree(forced: ToolSpec[]): Peg {
  const peg = new Peg();
  const call = (name: number | string, args: number) =>
    peg.sequence(name, '",', peg.optional(" "), '"arguments":', peg.optional(" "), args);
  const calls = forced.map(({ name, parameters }) => call(name, heldObject(peg, parameters)));
  const any = calls.length > 0 ? peg.choice(...calls) : call(anyName(peg), peg.json({ type: "object" }));
  const gap = peg.space();
  peg.rule(
    () => peg.sequence(OPEN, gap, "{", gap, '"name":', peg.optional(" "), '"', any, gap, "}", gap, CLOSE),
    true,
  );
  return peg;
}

export function withPlainGrammar(syntax: Syntax, grammar: string): Syntax {
  return {
    ...syntax,
    grammar,
    plainCalls: true,
    lazy: true,
    triggers: [{ type: WORD_TRIGGER, value: OPEN }],
    preservedTokens: [...syntax.preservedTokens, OPEN, CLOSE],
  };
}

/** Moves the call out of a reply's text. While `partial`, what may be the start of a call is held back. */
export function extractPlainCall(reply: ParsedReply, partial: boolean): ParsedReply {
  const start = reply.text.indexOf(OPEN);
  if (start < 0) {
    return partial ? { ...reply, text: withoutOpening(reply.text) } : reply;
  }
  const body = reply.text.slice(start + OPEN.length);
  const [, name, rest] = /^\s*\{\s*"name"\s*:\s*"([^"]*)"\s*,\s*"arguments"\s*:\s*(.*)$/s.exec(body) ?? [];
  const text = reply.text.slice(0, start);
  if (name === undefined || rest === undefined) {
    return partial ? { ...reply, text } : reply;
  }
  return { ...reply, text, calls: [{ id: "", name, arguments: withoutClosing(rest) }] };
}

function withoutOpening(text: string): string {
  const start = text.lastIndexOf("<");
  return start >= 0 && OPEN.startsWith(text.slice(start)) ? text.slice(0, start) : text;
}

function withoutClosing(text: string): string {
  const inner = text.endsWith(CLOSE) ? text.slice(0, -CLOSE.length).trimEnd() : "";
  return inner.endsWith("}") ? inner.slice(0, -1).trimEnd() : text;
}
