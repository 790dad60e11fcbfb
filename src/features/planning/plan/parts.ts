import type { Person } from "../../../core/person.ts";
import type { Turn } from "../../../core/turn.ts";
import type { PlanFolder } from "./folder.ts";
import type { PlanMode } from "./mode.ts";

export interface PlanParts {
  mode: PlanMode;
  folder: PlanFolder;
  person: Person;
  /** The names of the tools that the gate refuses in plan mode. */
  refusedTools(): string[];
  /** Ends the turn after this step. The step's other calls are refused with `reason`. */
  handOver(turn: Turn, reason: string): void;
  startNewSession(signal: AbortSignal): Promise<unknown>;
  /** With `--schema`, nothing but the model's JSON may be printed as the answer. */
  answersInJson: boolean;
}
