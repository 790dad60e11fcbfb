import { Failure, describeError } from "../../core/failure.ts";
import { type JsonObject, isJsonObject, parseJsonObject } from "../../core/json.ts";
import { headWithin, tailWithin } from "../../core/text.ts";
import type { JobTable } from "../shell/jobs/table.ts";
import type { Hook, HookEvent } from "./hook.ts";
import { type FindTool, matches } from "./matcher.ts";
import { type Exit, runCommand } from "./process.ts";

const OBJECTION_STATUS = 2;
const MOST_SHOWN_TOKENS = 100;
/** Once one hook has refused, the thing will not happen, so the later hooks are not run. */
const REFUSABLE: HookEvent[] = ["PreToolUse", "UserPromptSubmit"];

export interface RunnerParts {
  hooks: Hook[];
  jobs: JobTable;
  projectRoot: string;
  findTool: FindTool;
  warn(text: string): void;
}

export interface Occasion {
  event: HookEvent;
  /** What matchers are tested against. Without one, every hook of the event runs. */
  subject?: string;
  sessionId: string;
  cwd: string;
  details: JsonObject;
  signal: AbortSignal;
}

/** What the hooks of one occasion said. A text is empty if none said anything of the kind. */
export interface Answer {
  objection: string;
  context: string;
}

const SILENCE: Answer = { objection: "", context: "" };

export class Runner {
  readonly #parts: RunnerParts;

  constructor(parts: RunnerParts) {
    this.#parts = parts;
  }

  /** Runs the matching hooks in the order written. It never rejects. */
  async run(occasion: Occasion): Promise<Answer> {
    const { event, subject, signal } = occasion;
    const { hooks, findTool } = this.#parts;
    const due = hooks.filter(
      (hook) => hook.event === event && (subject === undefined || matches(hook.matcher, subject, findTool)),
    );
    const answers: Answer[] = [];
    for (const hook of due) {
      if (signal.aborted || (REFUSABLE.includes(event) && answers.at(-1)?.objection)) {
        break;
      }
      answers.push(await this.#ask(hook, occasion));
    }
    const joined = (key: keyof Answer) => answers.flatMap((answer) => answer[key] || []).join("\n");
    return { objection: joined("objection"), context: joined("context") };
  }

  async #ask(hook: Hook, { event, sessionId, cwd, details, signal }: Occasion): Promise<Answer> {
    const { jobs, projectRoot } = this.#parts;
    const payload = { hook_event_name: event, session_id: sessionId, cwd, ...details };
    try {
      return answerOf(await runCommand(jobs, { hook, payload, cwd, projectRoot, signal }));
    } catch (error) {
      if (signal.aborted) {
        return SILENCE;
      }
      const problem = `The ${event} hook \`${headWithin(hook.command, MOST_SHOWN_TOKENS)}\` failed: ${describeError(error)}`;
      this.#parts.warn(problem);
      return hook.failClosed ? { ...SILENCE, objection: problem } : SILENCE;
    }
  }
}

function answerOf({ status, stdout, stderr }: Exit): Answer {
  if (status === OBJECTION_STATUS) {
    return { ...SILENCE, objection: stderr || "It gave no reason." };
  }
  if (status !== 0) {
    throw new Failure(`exit status ${status}${stderr && `: ${tailWithin(stderr, MOST_SHOWN_TOKENS)}`}`);
  }
  const json = parseJsonObject(stdout);
  return json && ("decision" in json || "hookSpecificOutput" in json)
    ? answerInJson(json)
    : { ...SILENCE, context: stdout };
}

/** Guards written for other agents refuse this way, with status 0. A hook cannot approve anything. */
function answerInJson(json: JsonObject): Answer {
  const fields = { ...json, ...(isJsonObject(json.hookSpecificOutput) ? json.hookSpecificOutput : {}) };
  const text = (key: string) => (typeof fields[key] === "string" ? fields[key].toWellFormed() : "");
  const objects = ["decision", "permissionDecision"].some((key) => /^(?:block|deny|ask)$/i.test(text(key)));
  const reason = text("permissionDecisionReason") || text("reason") || "It gave no reason.";
  return { objection: objects ? reason : "", context: text("additionalContext") };
}
