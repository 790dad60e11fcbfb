// The order in which features wrap a generation or a call, judge a step, and follow a rollback.
import type { Feature } from "./feature.ts";

/** A wrapper is outside those below it: it sees the request first and the outcome last. */
const ORDER = {
  aroundGenerate: [
    // It may rebuild the conversation and ask again, so all others must work on what it leaves.
    "compaction",
    // It notes where an attempt starts, which must be in the conversation that compaction leaves.
    "check",
    // It hides text until it knows that this is the answer, and the loop guard must see that text.
    "schema",
    // It watches the stream, including the calls that recovery finds in text.
    "loop guard",
    // It may ask again, and needs the calls that recovery finds.
    "guidance",
    // Everything above sees a call that was written as text as an ordinary call.
    "recovery",
    "plan mode",
    // A subagent's own limits apply to the request as it is finally sent.
    "subagent",
  ],
  aroundCall: [
    // It sees the result last, with all that the stages below have added.
    "masking",
    // It gives a path its spelling on disk, so it precedes everything that looks at one.
    "path spelling",
    // It only notes which files were touched, by the arguments as the model gave them.
    "nested instructions",
    // It refuses a repeated call before any work, and compares results as the model reads them.
    "loop guard",
    // It must see every edit that the model tries, even one that guidance refuses as a slip.
    "check",
    // It may correct a path, so it precedes everything that acts on one.
    "guidance",
    // It is outside the hooks, so that it judges a file as a formatter left it.
    "syntax check",
    // It runs a command a second time with the model unloaded, and hooks must see both runs.
    "gpu yield",
    // These refuse a call in a state of their own, before a hook is started for it.
    "hand-over",
    "worktrees",
    "subagents",
    "images",
    "skills",
    "mcp",
    // Next to the gate: a hook sees exactly the call that will be judged, and the gate judges what a hook rewrites.
    "hooks",
    // It leaves the call as it is and watches only its run, so it must follow every stage that may swap the tool.
    "undo",
  ],
  // The first verdict counts.
  afterStep: [
    "schema",
    // A turn that loops ends, whatever the stages below would ask for. It also judges a reply that it cut.
    "loop guard",
    // An empty reply is asked for again before anything takes it for the end of the work.
    "recovery",
    // A question or plan that waits for the user ends the turn, even with tasks open.
    "hand-over",
    "plan mode",
    "tasks",
    "subagents",
    // The check waits until the model has nothing left to do or to hear.
    "check",
    // A Stop hook runs only when plank itself would stop.
    "hooks",
    "subagent",
  ],
  // Subagents stop first, so that none writes while files are restored.
  afterRollback: ["subagents", "undo", "usage"],
} as const;

type Hook = keyof typeof ORDER;

export type Stage = (typeof ORDER)[Hook][number];

/** The features that have `hook`, in order. One with no place in that order is a mistake in the source. */
export function inOrder(features: Feature[], hook: Hook): Feature[] {
  const stages: readonly (Stage | undefined)[] = ORDER[hook];
  const found = features.filter((feature) => feature[hook] !== undefined);
  const stray = found.find(({ stage }) => !stages.includes(stage));
  if (stray !== undefined) {
    throw new Error(`The pipeline has no place for the ${hook} of stage "${stray.stage}".`);
  }
  return found.toSorted((left, right) => stages.indexOf(left.stage) - stages.indexOf(right.stage));
}
