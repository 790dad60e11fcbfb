import type { ServerError } from "./server-error.ts";

/** Ways in which a server is stricter than the API that it copies, each with the words that give it away. */
const signs = {
  /** Mistral's templates: no user turn straight after a tool result, and ids of nine letters or digits. */
  strictTurns:
    /must alternate|unexpected role|expected last role|after role|tool.?call.?ids? (should|was|must)/i,
  noStreamOptions: /stream_options|include_usage/i,
  completionTokens: /max_completion_tokens/i,
  noReasoningReplay: /messages.*reasoning.*(unsupported|not permitted)|extra_forbidden.*reasoning/is,
  noSchema: /response_format|json_schema|output_config\.format/i,
  noNamedChoice: /invalid tool_choice/i,
  noTemplateOptions: /chat_template_kwargs/i,
  noEffort: /reasoning[_.]effort|does not support thinking/i,
  adaptiveThinking: /thinking\.type\.enabled|adaptive/i,
  noOldThinking: /signature/i,
};

export type Quirk = keyof typeof signs;

/** A quirk that the error shows and that is not yet allowed for. Each is learnt once, which bounds retries. */
export function newQuirk({ details }: ServerError, known: ReadonlySet<Quirk>): Quirk | undefined {
  if (details.kind !== "refused" || ![400, 422, 500, undefined].includes(details.status)) {
    return undefined;
  }
  const quirks = Object.keys(signs) as Quirk[];
  return quirks.find((quirk) => !known.has(quirk) && signs[quirk].test(details.body ?? ""));
}

/** What a model's name gives away, which saves a failed request. */
export function quirksOfModel(name: string): Quirk[] {
  return /(mi|mini|magi|dev|code)stral|[mp]ixtral/i.test(name) ? ["strictTurns"] : [];
}
