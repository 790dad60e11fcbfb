import type { GenerationRequest } from "../../core/engine.ts";
import type { ResolvedCall, Turn } from "../../core/feature.ts";
import type { ToolOutput } from "../../core/tool.ts";
import type { Library } from "./briefing.ts";
import type { Intent } from "./intent.ts";
import { allowsLoss, describeLoss } from "./losses.ts";
import { withPlainArguments } from "./plain-tools.ts";
import { mendSlips } from "./slips.ts";

/** After this many the model may speak, if only to say that it cannot do the job. */
const MOST_FORCED_STEPS = 4;
const TOOLS = {
  change: ["read", "write", "edit", "search", "bash", "delete"],
  run: ["bash"],
};
const CHANGING_COMMAND = /\b(?:mv|rm|cp|sed|perl|touch|mkdir|chmod|ln|tee|patch|add|install|commit)\b|>/;
const MOST_LISTED_USERS = 5;

export interface Errand {
  prompt: string;
  intent: Intent;
  /** The files that the prompt is about. */
  subjects: string[];
}

/** One prompt of the user's. If it is an order, the model's reply must be a call until it has been acted on. */
export class GuidedTurn {
  readonly #library: Library;
  readonly #errand: Errand;
  readonly #turn: Turn;
  #outstanding: Intent;
  #forcedSteps = 0;

  constructor(library: Library, errand: Errand, turn: Turn) {
    this.#library = library;
    this.#errand = errand;
    this.#turn = turn;
    this.#outstanding = errand.intent;
  }

  /** Only the grammar changes, so the prompt stays as it is. */
  steer(request: GenerationRequest): GenerationRequest {
    const names = this.#outstanding === undefined ? [] : TOOLS[this.#outstanding];
    const plain = request.callable.map(withPlainArguments);
    const callable = plain.filter(({ name }) => names.includes(name));
    if (callable.length === 0 || request.toolChoice !== "auto" || this.#forcedSteps >= MOST_FORCED_STEPS) {
      return { ...request, callable: plain };
    }
    this.#forcedSteps += 1;
    return { ...request, callable, toolChoice: "required" };
  }

  async call(written: ResolvedCall, next: (call: ResolvedCall) => Promise<ToolOutput>): Promise<ToolOutput> {
    const call = await mendSlips(this.#library, written, this.#errand.subjects, this.#turn);
    const path = String(call.args.path);
    const current = () => this.#library.peek(path, this.#turn) ?? "";
    const loss = allowsLoss(this.#errand.prompt) ? undefined : describeLoss(call, current);
    if (loss !== undefined) {
      return { ok: false, text: `Tool error: ${loss}` };
    }
    const output = await next(call).catch((error: unknown) => {
      this.#outstanding = undefined;
      throw error;
    });
    const unfinished = output.ok === false ? undefined : await this.#unfinishedRename(call);
    if (
      output.refused ||
      this.#outstanding === "run" ||
      (output.ok !== false && changes(call) && !unfinished)
    ) {
      this.#outstanding = undefined;
    }
    const mended = call.args.path === written.args.path ? undefined : `[The path was taken to mean ${path}]`;
    return { ...output, text: [output.text, mended, unfinished].filter(Boolean).join("\n") };
  }

  /** A small model renames in one file and reports that it has done them all. */
  async #unfinishedRename({ tool, args: { old } }: ResolvedCall): Promise<string | undefined> {
    const isName = tool.spec.name === "edit" && typeof old === "string" && /^\w+$/.test(old);
    if (!isName || !/\brename\b/i.test(this.#errand.prompt)) {
      return undefined;
    }
    const users = (await this.#library.files(this.#turn, [old])).slice(0, MOST_LISTED_USERS);
    return users.length === 0
      ? undefined
      : `${old} is still in ${users.join(", ")}. Edit that next, with all set to true.`;
  }
}

function changes({ tool, args }: ResolvedCall): boolean {
  const bound = tool.bind(args);
  const effects = "effects" in bound ? bound.effects : [];
  return effects.some((effect) =>
    effect.kind === "execute" ? CHANGING_COMMAND.test(effect.command) : effect.kind !== "read",
  );
}
