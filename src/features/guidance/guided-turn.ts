import type { Host } from "../../agent/host.ts";
import type { ToolSpec } from "../../core/conversation.ts";
import type { GenerationRequest } from "../../core/engine.ts";
import { propertiesOf } from "../../core/json-schema.ts";
import { type ToolOutput, effectsOf, failedCall } from "../../core/tool.ts";
import type { ResolvedCall, Turn } from "../../core/turn.ts";
import { findFiles, peek } from "./project.ts";
import { type Intent, filesByName, holdsWord, type UserRequest } from "./prompt.ts";
import { allowsLoss, describeLoss, mendSlips } from "./slips.ts";

/** After this many the model may speak, if only to say that it cannot do the job. */
const MOST_FORCED_STEPS = 4;
const TOOLS = {
  change: ["read", "write", "edit", "search", "bash", "delete"],
  run: ["bash"],
};
const MOST_LISTED_USERS = 5;
/** Without one of these, a rename in a file that the user names is for that file alone. */
const REACHES_FURTHER =
  /\b(?:every\w*|all|across|throughout|use[sd]|usages?|call\w*|references?|import\w*)\b/i;

const CHANGES = /\b(?:mv|rm|cp|sed|perl|touch|mkdir|chmod|ln|tee|patch|add|install|commit|delete)\b|>/;
const LOOKS =
  /^\s*(?:$|(?:ls|cat|head|tail|grep|rg|find|pwd|cd|wc|echo|tree|stat|diff|git (?:status|log|diff|show|grep))(?:\s|$))/;

/** A small model fills in every argument that it can, so it is left only those that it needs. */
const ARGUMENTS: Record<string, string[]> = {
  read: ["path", "start_line"],
  search: ["query"],
  bash: ["command"],
};

/** One prompt of the user's. If it is an order, the model's reply must be a call until it has been acted on. */
export class GuidedTurn {
  readonly #host: Host;
  readonly #asked: UserRequest;
  readonly #turn: Turn;
  #outstanding: Intent;
  #forcedSteps = 0;

  constructor(host: Host, asked: UserRequest, turn: Turn) {
    this.#host = host;
    this.#asked = asked;
    this.#turn = turn;
    this.#outstanding = asked.intent;
  }

  /** A prompt typed during the turn adds to what was asked. It alone says what is forced, so "stop" ends that. */
  joinedBy({ prompt, intent, subjects }: UserRequest): GuidedTurn {
    const joined = {
      prompt: `${this.#asked.prompt}\n${prompt}`,
      intent,
      subjects: [...new Set([...this.#asked.subjects, ...subjects])],
    };
    return new GuidedTurn(this.#host, joined, this.#turn);
  }

  /** Nothing more is forced. */
  release(): void {
    this.#outstanding = undefined;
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
    const call = await mendSlips(this.#host, written, this.#asked, this.#turn);
    const path = String(call.args.path);
    const current = () => peek(this.#host, path, this.#turn, Infinity) ?? "";
    const loss = allowsLoss(this.#asked.prompt) ? undefined : describeLoss(call, current);
    if (loss !== undefined) {
      return failedCall(loss);
    }
    const output = await next(call).catch((error: unknown) => {
      this.release();
      throw error;
    });
    const succeeded = output.ok !== false;
    const unfinished = succeeded ? await this.#unfinishedRename(call) : undefined;
    const wasRefused = output.error?.code === "refused";
    if (wasRefused || this.#outstanding === "run" || (settlesOrder(call, succeeded) && !unfinished)) {
      this.release();
    }
    const mended = call.args.path === written.args.path ? undefined : `[The path was taken to mean ${path}]`;
    return { ...output, text: [output.text, mended, unfinished].filter(Boolean).join("\n") };
  }

  /** A small model renames in one file and reports that it has done them all. */
  async #unfinishedRename({ tool, args: { old } }: ResolvedCall): Promise<string | undefined> {
    const isName = tool.spec.name === "edit" && typeof old === "string" && /^\w+$/.test(old);
    const { prompt } = this.#asked;
    if (!isName || !/\brename\b/i.test(prompt) || !holdsWord(prompt, old)) {
      return undefined;
    }
    const named = REACHES_FURTHER.test(prompt)
      ? []
      : filesByName(prompt, await findFiles(this.#host, this.#turn));
    const holders = await findFiles(this.#host, this.#turn, [old]);
    const users = holders
      .filter((path) => named.length === 0 || named.includes(path))
      .slice(0, MOST_LISTED_USERS);
    return users.length === 0
      ? undefined
      : `${old} is still in ${users.join(", ")}. Edit that next, with all set to true.`;
  }
}

/**
 * Whether a call may have been the user's order, carried out or found impossible. To force a further call then would
 * be to force a change that nobody asked for, so a command that is not known to be a mere look counts.
 */
function settlesOrder({ tool, args }: ResolvedCall, succeeded: boolean): boolean {
  if (tool.spec.name === "delete") {
    return true;
  }
  return effectsOf(tool, args).some((effect) =>
    effect.kind === "execute"
      ? CHANGES.test(effect.command) || (succeeded && !onlyLooks(effect.command))
      : succeeded && effect.kind !== "read",
  );
}

function onlyLooks(command: string): boolean {
  return command.split(/[;&|\n]/).every((part) => LOOKS.test(part));
}

function withPlainArguments(spec: ToolSpec): ToolSpec {
  const kept = ARGUMENTS[spec.name];
  if (kept === undefined) {
    return spec;
  }
  const plain = Object.entries(propertiesOf(spec.parameters)).filter(([name]) => kept.includes(name));
  return { ...spec, parameters: { ...spec.parameters, properties: Object.fromEntries(plain) } };
}
