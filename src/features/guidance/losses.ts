import { type JsonObject, isJsonObject } from "../../core/json.ts";
import { plural } from "../../core/text.ts";
import type { ResolvedCall } from "../../core/turn.ts";

/** With any of these, the user may well expect lines to go. */
const ALLOWS_LOSS =
  /\b(?:delet|remov|drop|clear|empt|strip|trim|cut|shorten|simplif|rewrit|overwrit|replac|refactor|clean|merg|inlin|mov|only|just)/i;
/** A skill brings orders of its own, which the prompt does not show. */
const NAMES_SKILL = /(?<!\w)\$\p{Ll}/u;
/** An honest edit may join two lines into one. */
const LEAST_LOSS = 2;

export function allowsLoss(prompt: string): boolean {
  return ALLOWS_LOSS.test(prompt) || NAMES_SKILL.test(prompt);
}

/** A small model that copies a block often stops part way, and would delete the rest. `current` is the file's text. */
export function describeLoss({ tool, args }: ResolvedCall, current: () => string): string | undefined {
  const { name } = tool.spec;
  if (name !== "edit" && name !== "write") {
    return undefined;
  }
  const edits = [args, args.edits].flat().filter(isJsonObject);
  const [before, after] =
    name === "edit"
      ? [textsOf(edits, /^(?:old|search|find)/i), textsOf(edits, /^(?:new|replace)/i)]
      : [current(), args.content];
  const lost = countLines(before) - countLines(String(after));
  return lost < LEAST_LOSS
    ? undefined
    : `this would delete ${plural(lost, "line")} that the user wants kept, so nothing was changed. Call edit, with one line as old.`;
}

/** The entries of `edits` keep the model's spelling of their keys. */
function textsOf(edits: JsonObject[], key: RegExp): string {
  return edits
    .flatMap((edit) => Object.entries(edit))
    .flatMap(([name, value]) => (key.test(name) && typeof value === "string" ? [value] : []))
    .join("\n");
}

function countLines(text: string): number {
  return text.split("\n").filter((line) => line.trim() !== "").length;
}
