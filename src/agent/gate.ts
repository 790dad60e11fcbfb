import type { ResolvedCall } from "../core/feature.ts";
import type { BoundCall, ToolContext, ToolOutput } from "../core/tool.ts";

/** The one place where a call is allowed, asked about or refused. Nothing runs a tool around it. */
export interface Gate {
  /** Stages and runs the call if the policy allows it, and otherwise throws a `Failure` that says why. */
  pass(call: ResolvedCall, bound: BoundCall, context: ToolContext): Promise<ToolOutput>;
  /** Whether a file may be shown without asking. */
  mayRead(path: string): boolean;
}
