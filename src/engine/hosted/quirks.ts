import type { ServedModel } from "./discovery.ts";
import type { ServerError } from "./server-error.ts";

const REFUSED_EFFORT =
  /reasoning[_. ]?effort|not support (thinking|reasoning)|thinking\.type|invalid (think|reasoning) value/i;

/** Ways in which a server is stricter than the API that it copies, each with the words that give it away. */
const signs = {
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
  noTemplateOptions: /chat_template_kwargs/i,
  toolsForbidThinking: /set reasoning_effort to 'none'/i,
  adaptiveThinking: /thinking\.type\.enabled|use .{0,20}adaptive/i,
  /** The server checks the effort against its own list, not against the model's. */
  usualEfforts: REFUSED_EFFORT,
  noEffort: REFUSED_EFFORT,
  noImages: /image.{0,60}(not|only) support|not support.{0,30}(image|vision|multi.?modal)|not a multimodal/i,
};

export type Quirk = keyof typeof signs | "noProfile";

/** What the user should know, where allowing for a quirk changes what they asked for. */
export const QUIRK_COSTS: Partial<Record<Quirk, string>> = {
  toolsForbidThinking: "This model takes tools here only with thinking off, so it does not think.",
  noEffort: "The server refused the thinking level, so the model thinks as the server decides.",
  needsPastReasoning: "This server needs past reasoning back, so it is sent despite engine.keepReasoning.",
  noProfile: "The server refused the settings that this model's maker recommends, so its own apply.",
  noImages: "This model takes no images, so it gets the text that OCR finds in them.",
};

export function quirksShownBy({ details }: ServerError): Quirk[] {
  if (details.kind !== "refused" || ![400, 404, 422, 500, undefined].includes(details.status)) {
    return [];
  }
  const named = (Object.keys(signs) as (keyof typeof signs)[]).filter((quirk) =>
    signs[quirk].test(details.body ?? ""),
  );
  // The user asked for nothing that a profile adds, so it must not be what fails a request, whatever the words.
  return details.status === 400 || details.status === 422 ? [...named, "noProfile"] : named;
}

/** llama-server and Ollama ignore a named tool choice, with no error. */
const SOFTWARE_QUIRKS: Partial<Record<ServedModel["software"], Quirk[]>> = {
  "llama.cpp": ["noNamedChoice"],
  ollama: ["noNamedChoice", "usualEfforts"],
};

/** What is known beforehand. */
export function quirksOfModel({ name, software }: ServedModel): Quirk[] {
  const quirks = SOFTWARE_QUIRKS[software] ?? [];
  return /(mi|mini|magi|dev|code)stral|[mp]ixtral/i.test(name) ? [...quirks, "strictTurns"] : quirks;
}
