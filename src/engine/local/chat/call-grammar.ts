// The grammar holds the form of a call, and dispatch judges its name and arguments.
//
// llama.cpp builds a grammar that admits only the declared names, in the declared order. A model that writes anything else is
// steered into another call, or loses an argument such as `append`, where dispatch would have run the call or said what is
// wrong. So llama.cpp is asked about one stand-in tool, and each name in its tree is opened to any name.
import type { ToolSpec } from "../../../core/conversation.ts";
import { ANY_VALUE } from "../../../core/json-schema.ts";
import type { Peg } from "./peg.ts";

/** Part of each of the stand-in's names. */
export const STAND_IN = "plank_any";

/** Formats that tag each argument may write text and JSON differently, so there is one of each. */
export const ANY_TOOL: ToolSpec = {
  name: STAND_IN,
  description: ".",
  parameters: {
    type: "object",
    properties: { [`${STAND_IN}_text`]: { type: "string" }, [`${STAND_IN}_json`]: { type: "integer" } },
  },
};

const LONGEST_NAME = 128;
const NAME_CHARACTERS = ["a-z", "A-Z", "0-9", "_", ".", "-"];
/** What some format puts around a key. */
const NOT_IN_KEYS = ["\0-\x1f", "<", ">", '"', "=", ",", "(", ")"];

/** Opens a tree that was built for `ANY_TOOL`. */
export function admitAnyCall(peg: Peg): void {
  for (const id of peg.tagged("tool-name")) {
    peg.node(id).child = anyName(peg);
  }
  for (const id of peg.tagged("tool-arg-name")) {
    peg.node(id).child = peg.characters(NOT_IN_KEYS, LONGEST_NAME, true);
  }
  for (const id of jsonArguments(peg)) {
    peg.node(id).schema = { type: "object" };
  }
  for (const id of peg.filter(({ schema }) => schema?.type === "integer")) {
    peg.node(id).schema = ANY_VALUE;
  }
  // GLM's parser shows a call with no required argument only once it is whole, and a long one should be seen as it grows.
  for (const id of peg.filter(({ type }) => type === "atomic")) {
    if (peg.tagged("tool-name", id).length > 0 && peg.tagged("tool-arg", id).length > 0) {
      peg.replace(id, peg.node(id).child ?? id);
    }
  }
  // gpt-oss also calls the tools that it was trained on, which have other namespaces.
  for (const id of peg.filter(({ literal }) => literal === " to=functions.")) {
    peg.replace(id, peg.sequence(" to=", peg.optional("functions.")));
  }
  for (const id of peg.filter(({ trigger }) => trigger === true)) {
    const rule = peg.node(id);
    rule.child = peg.sequence(rule.child ?? id, peg.space());
  }
  forgiveLineBreaks(peg);
}

export function anyName(peg: Peg): number {
  return peg.characters(NAME_CHARACTERS, LONGEST_NAME);
}

/** The nodes that read all of a call's arguments as one JSON object. */
export function jsonArguments(peg: Peg, from?: number): number[] {
  const children = peg.tagged("tool-args", from).flatMap((id) => peg.node(id).child ?? []);
  return children.filter((id) => peg.node(id).type === "schema");
}

const XML_CLOSER = "</parameter>";
const XML_END = "\n</function>\n</tool_call>";
const XML_FOLLOWERS = ["<parameter=", "</function>"];

/**
 * In Qwen's XML a value ends at its closing tag on a line of its own. Without those line breaks it would run on through the
 * rest of the reply, so it also ends at a closing tag that the next argument, or the end of the call, follows.
 * The last value ends with the call even if it has no closing tag.
 */
export function forgiveLineBreaks(peg: Peg): void {
  const exact = `\n${XML_CLOSER}\n`;
  const spellings = [exact, `\n${XML_CLOSER}`, `${XML_CLOSER}\n`, XML_CLOSER];
  const endings = spellings.slice(1).flatMap((closer) => XML_FOLLOWERS.map((follower) => closer + follower));
  for (const id of peg.filter(({ type, delimiters }) => type === "ac" && delimiters?.[0] === exact)) {
    const text = peg.add({ type: "until", delimiters: [exact, ...endings, XML_END] });
    const value = peg.add({ type: "tag", tag: "tool-arg-string-value", child: text });
    const close = peg.add({ type: "tag", tag: "tool-arg-close", child: peg.choice(...spellings, "\n") });
    peg.replace(id, peg.sequence(value, peg.add({ type: "atomic", child: close })));
  }
}
