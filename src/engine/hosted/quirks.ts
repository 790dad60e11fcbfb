import type { ServedModel } from "./discovery.ts";
import { objectOf } from "./fields.ts";
import type { ServerError } from "./server-error.ts";

const REFUSED_EFFORT =
  /reasoning[_. ]?effort|not support (thinking|reasoning)|thinking\.type|invalid (think|reasoning) value/i;

/** Ways in which a server is stricter than the API that it copies, each with the words that give it away. */
const signs = {
  /** First, since these errors also offer a worse way out: to stop thinking. */
  needsResponses:
    /v1\/responses|responses api|not a chat model|chatCompletion operation does not work|not accessible via the \/chat/i,
  noSummary: /reasoning[. ]summar/i,
  noBreakpoints: /cache_control|content.{0,40}(must|should) be a (valid )?string/i,
  /** Mistral's templates: no user turn straight after a tool result, and ids of nine letters or digits. */
  strictTurns:
    /alternate|unexpected role|expected last role|after (role|a tool)|tool.?call.?ids? (should|was|must)/i,
  noStreamOptions: /stream_options|include_usage/i,
  completionTokens: /max_completion_tokens/i,
  noReasoningReplay: /messages.*reasoning.*(unsupported|not permitted)|extra_forbidden.*reasoning/is,
  /** DeepSeek wants the reasoning of every turn that made a call, however old. */
  needsPastReasoning:
    /(reasoning_content|thinking).{0,60}must be passed back|reasoning_content.{0,20}missing|missing.{0,20}reasoning_content/i,
  noSchema: /response_format|json_schema|output_config\.format/i,
  noNamedChoice: /invalid tool_choice/i,
  noForcedChoice: /tool[_ ]choice/i,
  noTemplateOptions: /chat_template_kwargs/i,
  toolsForbidThinking: /set reasoning_effort to 'none'/i,
  /** Some of Anthropic's models have this name for thinking that is off. */
  betweenTools: /between_tools\W+instead of|use\W+thinking\.type\.between_tools/i,
  alwaysThinks:
    /thinking\.type\.(disabled|between_tools)\W+is not supported|'none' is not supported|not support 'none'|reasoning is mandatory/i,
  adaptiveThinking: /thinking\.type\.enabled|use .{0,20}adaptive/i,
  /** The server checks the effort against its own list, not against the model's. */
  usualEfforts: REFUSED_EFFORT,
  noEffort: REFUSED_EFFORT,
  noImages: /image.{0,60}(not|only) support|not support.{0,30}(image|vision|multi.?modal)|not a multimodal/i,
};

/** With `shortReplies` the server's own limit on a reply is too low, and with `noLimit` it refuses ours. */
export type Quirk = keyof typeof signs | "noProfile" | "noResponses" | "shortReplies" | "noLimit";

/** What the user should know, where allowing for a quirk changes what they asked for. */
export const QUIRK_COSTS: Partial<Record<Quirk, string>> = {
  toolsForbidThinking: "This model takes tools here only with thinking off, so it does not think.",
  alwaysThinks: "This model cannot turn thinking off, so it thinks at its lowest effort.",
  noForcedChoice: "This model cannot be made to call a tool, so it chooses for itself.",
  noEffort: "The server refused the thinking level, so the model thinks as the server decides.",
  needsPastReasoning: "This server needs past reasoning back, so it is sent despite engine.keepReasoning.",
  noProfile: "The server refused the settings that this model's maker recommends, so its own apply.",
  noImages: "This model takes no images, so it gets the text that OCR finds in them.",
};

export function quirksShownBy({ details }: ServerError): Quirk[] {
  // A gateway may pass on the advice to use that route without having it, and a key may lack the right to it.
  const isClosed = [404, 405, 501].includes(details.status ?? 0) || details.body?.includes("api.responses");
  if (isClosed && details.url.endsWith("/responses")) {
    return ["noResponses"];
  }
  if (details.kind !== "refused" || ![400, 404, 422, 500, undefined].includes(details.status)) {
    return [];
  }
  const named = (Object.keys(signs) as (keyof typeof signs)[]).filter((quirk) =>
    signs[quirk].test(details.body ?? ""),
  );
  // The user asked for no profile and no limit, so neither must be what fails a request, whatever the words.
  const unasked: Quirk[] = /max_\w*tokens/.test(details.body ?? "")
    ? ["noLimit", "noProfile"]
    : ["noProfile", "noLimit"];
  return details.status === 400 || details.status === 422 ? [...named, ...unasked] : named;
}

/** llama-server and Ollama ignore a named tool choice, with no error. */
const SOFTWARE_QUIRKS: Partial<Record<ServedModel["software"], Quirk[]>> = {
  "llama.cpp": ["noNamedChoice"],
  ollama: ["noNamedChoice", "usualEfforts"],
};

/** OpenAI's reasoning models. On chat completions they lose their reasoning at each step, or take no tools. */
const REASONING_MODEL = /^(ft:)?(o\d|codex|gpt-([5-9]|\d\d))(?!.*(chat|search-api))/;

/** What is known beforehand. */
export function quirksOfModel({ name, software, entry }: ServedModel, official: boolean): Quirk[] {
  const capabilities = objectOf(entry.capabilities);
  const thinking = objectOf(objectOf(capabilities.thinking).types);
  const supports = (capability: unknown) => objectOf(capability).supported;
  const staysOn = supports(thinking.disabled) === false;
  const known: Partial<Record<Quirk, boolean>> = {
    strictTurns: /(mi|mini|magi|dev|code)stral|[mp]ixtral/i.test(name),
    needsResponses: official && REASONING_MODEL.test(name),
    // mlx_lm.server stops at 512 tokens. A server that tells as little about itself may well do the same.
    shortReplies: !official && !(entry.owned_by ?? entry.max_model_len ?? entry.supported_parameters),
    adaptiveThinking: supports(thinking.adaptive) === true,
    betweenTools: staysOn && supports(thinking.between_tools) === true,
    alwaysThinks: staysOn && supports(thinking.between_tools) !== true,
    noSchema: supports(capabilities.structured_outputs) === false,
  };
  const found = (Object.keys(known) as Quirk[]).filter((quirk) => known[quirk]);
  return [...(SOFTWARE_QUIRKS[software] ?? []), ...found];
}
