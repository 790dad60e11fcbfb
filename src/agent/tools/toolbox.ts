import type { Settings } from "../../config/schema.ts";
import type { Conversation, ToolCall, ToolSpec } from "../../core/conversation.ts";
import { profileOf } from "../../core/profiles.ts";
import type { Tool } from "../../core/tool.ts";
import type { Turn } from "../../core/turn.ts";
import { matchesWildcard } from "../../core/wildcard.ts";
import type { EngineSlot } from "../../engine/slot.ts";
import type { LateTools } from "../feature.ts";

const FOUND_KEY = "discovery.found";
/** Each one enlarges the log. One that drops out can still be called. */
const MOST_FOUND = 48;

/** Who has a conversation, and perhaps limits. */
type Caller = Pick<Turn, "conversation" | "subagent">;

/** Every tool: those built in, and those that arrive while plank runs. */
export class Toolbox {
  readonly builtIn: Tool[] = [];
  late: LateTools | undefined;
  /** As they were at the start, since the declared tools cannot change within a session. */
  readonly #settings: Settings;
  readonly #engines: EngineSlot;

  constructor(settings: Settings, engines: EngineSlot) {
    this.#settings = { ...settings };
    this.#engines = engines;
  }

  /** All that the model in use may call just now. */
  all(): Tool[] {
    return this.exposed([...this.builtIn, ...(this.late?.current() ?? [])]);
  }

  exposed(tools: Tool[]): Tool[] {
    return tools.filter(({ spec }) => !this.#isHidden(spec.name));
  }

  isRevealed({ spec }: Tool): boolean {
    return this.#isListed("revealed", spec.name);
  }

  permits({ subagent }: Caller, name: string): boolean {
    return !this.#isHidden(name) && (subagent?.permits(name) ?? true);
  }

  /** What an engine is told may be called: every built-in tool, and the late ones that this conversation has seen. */
  callable(caller: Caller): ToolSpec[] {
    const { conversation } = caller;
    const specs = new Map(this.builtIn.map(({ spec }) => [spec.name, spec]));
    const seen = this.late ? [...foundIn(conversation), ...conversation.prefix().tools] : [];
    for (const spec of seen) {
      specs.set(spec.name, specs.get(spec.name) ?? spec);
    }
    return [...specs.values()].filter(({ name }) => this.permits(caller, name));
  }

  /** Whole declarations are kept, so that a resumed session need not wait for their servers. */
  remember(conversation: Conversation, specs: ToolSpec[]): void {
    const late = specs.filter((spec) => !this.builtIn.some((tool) => tool.spec === spec));
    const before = foundIn(conversation);
    if (late.some((spec) => !before.some((known) => Bun.deepEquals(known, spec)))) {
      const others = before.filter(({ name }) => !late.some((spec) => spec.name === name));
      conversation.setState(FOUND_KEY, [...late, ...others].slice(0, MOST_FOUND));
    }
  }

  /** The tools to resolve these calls against, once those that they name have arrived. */
  async forCalls(calls: ToolCall[], signal: AbortSignal): Promise<Tool[]> {
    const named = calls.map((call) => (/(use|call)[ _-]?tool/i.test(call.name) ? call.arguments : call.name));
    const standIns = (await this.late?.beforeCall(named.join(" "), signal)) ?? [];
    return [...this.all(), ...standIns];
  }

  #isHidden(name: string): boolean {
    return this.#isListed("hidden", name) || (this.#isWithheld(name) && !this.#isListed("revealed", name));
  }

  /** Unless the user says otherwise, `apply_patch` is only for the models that were trained on it. */
  #isWithheld(name: string): boolean {
    const isTrained = () => profileOf(this.#engines.info?.family)?.trainedTools?.includes(name);
    return name === "apply_patch" && !(this.#settings["tools.applyPatch"] ?? isTrained());
  }

  #isListed(list: "hidden" | "revealed", name: string): boolean {
    const fits = (pattern: string, text: string) =>
      matchesWildcard(pattern.toLowerCase(), text.toLowerCase());
    return this.#settings["tools.exposure"].some(
      (entry) =>
        fits(`*${entry.model}*`, this.#engines.info?.model ?? "") &&
        entry[list].some((pattern) => fits(pattern, name) || fits(`${pattern}__*`, name)),
    );
  }
}

function foundIn(conversation: Conversation): ToolSpec[] {
  const found = conversation.state(FOUND_KEY);
  return Array.isArray(found) ? (found as ToolSpec[]) : [];
}
