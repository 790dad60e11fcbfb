import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import { type Effect, type StagedCall, type Tool, type ToolContext, traitsOf } from "../../core/tool.ts";
import { type Restored, UndoCommands } from "./commands.ts";
import { describeMove } from "./head.ts";
import { type Step, historyOf, lastTurn } from "./history.ts";
import { type Committed, Recorder } from "./recorder.ts";
import { listChangedFiles, ownChanges, showChanges, summarise } from "./report.ts";
import { Restoration } from "./restore.ts";

export interface Undo extends Feature {
  /** Makes every change or none, and keeps what `/undo` needs. */
  commit(changes: Committed[]): void;
  /** Runs work that may change anything around `cwd`, and counts what it changes as this turn's. */
  watch<Result>(cwd: string, signal: AbortSignal, work: () => Promise<Result>): Promise<Result>;
  /** Brings the history up to date with what a crash or a background job left. */
  settle(): Promise<void>;
  /** Whether this turn has run anything that may have changed a file. */
  mayHaveChanged(): boolean;
  /** The real paths that this turn's calls have left changed so far. */
  changedInTurn(): string[];
  /** Whether someone else may have changed one of those files too, so that it could only be restored by force. */
  isContested(): boolean;
  /** Returns those files to the turn's start. `/redo` brings back what is discarded. */
  discardTurn(): Promise<Restored>;
  /** Says how HEAD has moved since this turn's first command or change, if it has. */
  headMove(): string | undefined;
}

/**
 * The history is kept in the main conversation, so that it follows resume, fork and rollback, and covers subagents too.
 * `hasJobs` tells whether a command of the model's still runs in the background.
 */
export function undoFeature(host: Host, hasJobs: () => boolean): Undo {
  const recorder = new Recorder(host, hasJobs);
  const commands = new UndoCommands(host, recorder);
  const settle = () => recorder.settled(() => undefined);
  const stepsOfTurn = (): Step[] =>
    recorder.turn ? lastTurn(host.conversation()).filter(({ turn }) => turn === recorder.turn?.id) : [];
  return {
    stage: "undo",
    commit: (changes) => recorder.commit(changes),
    watch: (cwd, signal, work) => recorder.watch(cwd, signal, work),
    settle,
    mayHaveChanged: () => recorder.turn !== undefined,
    changedInTurn: () => ownChanges(stepsOfTurn()).map(({ path }) => path),
    isContested: () => new Restoration(stepsOfTurn(), recorder.copies, host.folder(), false).forceable,
    discardTurn: () =>
      recorder.settled(() =>
        stepsOfTurn().length > 0 ? commands.undoLastTurn({ skip: true }) : { made: [], obstacles: [] },
      ),
    headMove: () => describeMove(recorder.turn?.head),
    commands: [
      {
        name: "undo",
        usage: "[skip|force]",
        summary: "Revert the last turn that changed files",
        run: (argument) => commands.undo(argument),
      },
      {
        name: "redo",
        usage: "[N]",
        summary: "Put back what /undo took",
        run: (argument) => commands.redo(argument),
      },
      {
        name: "diff",
        usage: "[PATH]",
        summary: "Show what the model changed in this session",
        immediate: true,
        async run(argument) {
          await settle();
          return showChanges(historyOf(host.conversation()), argument, recorder.copies, host.folder());
        },
      },
    ],
    async beforeTurn({ cwd, subagent }) {
      if (subagent === undefined) {
        recorder.expectTurn();
      }
      // Someone at the keyboard will soon want a command. A script may only have a question.
      if (host.person.present) {
        recorder.prepare(cwd);
      }
    },
    aroundCall: (call, next) => next({ ...call, tool: recorded(call.tool, recorder) }),
    observe(event) {
      if (event.type === "call_delta" && traitsOf(event.name).kind === "execute") {
        recorder.prepare(host.folder());
      } else if (event.type === "end") {
        // Each prompt or command is undone as a whole, with whatever its subagents changed.
        const summary = summarise(stepsOfTurn(), host.folder());
        recorder.endTurn();
        if (summary !== undefined) {
          host.emit({ type: "changes", ...summary });
        }
      }
    },
    afterRollback: (abandoned, withFiles) => commands.offerRestoration(abandoned, withFiles),
    survivesCompaction: ({ conversation, cwd }) => listChangedFiles(historyOf(conversation), cwd),
    close: () => recorder.close(),
  };
}

/** Only the run is watched. What the user edits while the gate waits for their answer stays theirs. */
function recorded(tool: Tool, recorder: Recorder): Tool {
  const wrap = (effects: Effect[], staged: StagedCall, { cwd, signal }: ToolContext): StagedCall => {
    const has = (...kinds: Effect["kind"][]) => effects.some(({ kind }) => kinds.includes(kind));
    const { kind: toolKind, movesAgent } = traitsOf(tool.spec.name);
    // A call that waits for a job has no effects of its own, but the job has.
    if ((has("execute", "unknown") || toolKind === "execute") && !movesAgent) {
      return { ...staged, run: () => recorder.watch(cwd, signal, () => staged.run()) };
    }
    return has("write", "delete") ? { ...staged, run: () => recorder.settled(() => staged.run()) } : staged;
  };
  return {
    ...tool,
    bind(args) {
      const bound = tool.bind(args);
      return "problems" in bound
        ? bound
        : { ...bound, stage: async (context) => wrap(bound.effects, await bound.stage(context), context) };
    },
  };
}
