import { basename, dirname, join } from "node:path";
import { z } from "zod";
import { Failure, orUndefined } from "../../core/failure.ts";
import { type Effect, type Tool, type ToolContext, declareTool, defineTool } from "../../core/tool.ts";
import { realName } from "../../platform/files/change.ts";
import { type Entry, readEntry, sameContent, storedPath } from "../../platform/files/entry.ts";
import { realPath } from "../../platform/paths.ts";
import type { Undo } from "../undo/feature.ts";
import { confirmLoss } from "./loss.ts";
import { Notebook } from "./notebook/notebook.ts";
import { decodeText, notFound } from "./open.ts";
import description from "./patch/description.md" with { type: "text" };
import { type Operation, applyHunks, parsePatch } from "./patch/parse.ts";
import { requireCurrentRead } from "./reads.ts";
import { type PlannedChange, stageChanges } from "./stage.ts";
import { wholeContent } from "./write.ts";

const APPLY_PATCH = declareTool("apply_patch", { kind: "edit", subject: "path" });

export function applyPatchTool(undo: Undo): Tool {
  return defineTool({
    name: APPLY_PATCH,
    description: description.trim(),
    core: true,
    args: z.object({ patch: z.string(), confirm_loss: confirmLoss }),
    example: {
      patch: "*** Begin Patch\n*** Update File: app.py\n@@\n-limit = 10\n+limit = 20\n*** End Patch",
    },
    effects({ patch }) {
      try {
        return parsePatch(patch).flatMap(effectsOf);
      } catch {
        // Staging fails in the same way, before it touches a file.
        return [];
      }
    },
    async stage({ patch, confirm_loss: confirmedLoss }, context) {
      const plan = new PatchPlan(context);
      for (const operation of parsePatch(patch)) {
        await plan.add(operation);
      }
      refuseTwins(plan.changes());
      if (plan.changes().length === 0) {
        throw new Failure("the patch changes nothing. Mark removed lines with - and added lines with +.");
      }
      return stageChanges(plan.changes(), undo, context, {
        remark: [...plan.remarks].join(" "),
        confirmedLoss,
      });
    },
  });
}

/** On a disk that ignores case the second would replace the first, and git cannot check both out on such a disk. */
function refuseTwins(changes: PlannedChange[]): void {
  const created = changes.filter(({ before }) => before === undefined);
  const groups = Map.groupBy(created, ({ path }) => path.normalize().toLowerCase());
  const [first, second] = groups.values().find((group) => group.length > 1) ?? [];
  if (first && second) {
    throw new Failure(
      `${first.given} and ${second.given} are one file on some disks. Add one in a second patch.`,
    );
  }
}

function effectsOf(operation: Operation): Effect[] {
  const { path } = operation;
  if (operation.kind !== "update" || operation.moveTo === undefined) {
    return [{ kind: operation.kind === "delete" ? "delete" : "write", path }];
  }
  // A move could carry a secret to a name that may be read freely.
  return [
    { kind: "read", path },
    { kind: "write", path },
    { kind: "delete", path },
    { kind: "write", path: operation.moveTo },
  ];
}

/** Works a patch out in memory, where each operation sees what the ones before it did. */
class PatchPlan {
  readonly remarks = new Set<string>();
  readonly #changes = new Map<string, PlannedChange>();
  readonly #context: ToolContext;

  constructor(context: ToolContext) {
    this.#context = context;
  }

  /** Deletions come last, so that a moved file is never missing from both places. */
  changes(): PlannedChange[] {
    const real = [...this.#changes.values()].filter(
      ({ before, after, respelled }) => !sameContent(before, after) || (after && respelled),
    );
    return real.sort((left, right) => Number(!left.after) - Number(!right.after));
  }

  async add(operation: Operation): Promise<void> {
    if (operation.kind === "delete") {
      this.#remove(operation.path);
    } else if (operation.kind === "add") {
      await this.#create(operation.path, operation.content, operation.executable);
    } else {
      await this.#update(operation);
    }
  }

  #changeOf(given: string, resolve = realPath): PlannedChange {
    const path = storedPath(resolve(this.#context.cwd, given));
    const planned = this.#changes.get(path);
    if (planned !== undefined) {
      return planned;
    }
    const before = readEntry(path, given);
    const change = { given, path, before, after: before };
    this.#changes.set(path, change);
    return change;
  }

  #remove(given: string): Entry {
    const change = this.#changeOf(given, realName);
    const removed = change.after;
    // The patch has added the file under a new spelling, which takes the old one away.
    if (removed !== undefined && change.respelled && basename(change.path) === basename(given)) {
      return removed;
    }
    if (removed === undefined) {
      throw notFound(change.path, given);
    }
    Object.assign(change, { given, after: undefined });
    return removed;
  }

  /** Over an existing file this is `write`, and follows its rules. */
  async #create(given: string, content: string, executable = false): Promise<void> {
    const change = this.#destination(given);
    const { before } = change;
    requireCurrentRead(this.#context.turn.conversation, given, change.path, before);
    const { bytes, remark } = await wholeContent(before, content, given, this.#context);
    if (remark) {
      this.remarks.add(remark);
    }
    change.after = { kind: "file", bytes, mode: before?.mode ?? (executable ? 0o755 : undefined) };
    change.whole = true;
  }

  /** The gate judged the link's target, so a patch may not put a file in place of the link itself. */
  #destination(given: string): PlannedChange {
    if (this.#changes.get(storedPath(realName(this.#context.cwd, given)))?.before?.kind === "link") {
      throw new Failure(`${given} is a link that this patch deletes. Create the file in a second patch.`);
    }
    const change = this.#changeOf(given);
    const path = realPath(this.#context.cwd, given);
    const isRespelled = basename(path) !== basename(change.path);
    change.respelled = isRespelled ? join(dirname(change.path), basename(path)) : undefined;
    return change;
  }

  async #update({ path: given, moveTo, hunks }: Extract<Operation, { kind: "update" }>): Promise<void> {
    const change = this.#changeOf(given);
    if (change.after === undefined) {
      throw notFound(change.path, given);
    }
    if (hunks.length > 0) {
      const stored = await decodeText(change.after, given);
      const patched = ({ text }: { text: string }) =>
        applyHunks(text, hunks, given, this.#context.mayRead(change.path));
      const notebook = Notebook.of(stored, given);
      // A patch from git is against a notebook's JSON, and one that the model wrote is against its cells.
      const fits = (view: { text: string }) => orUndefined(() => patched(view)) !== undefined;
      const file = notebook && (fits(notebook) || !fits(stored)) ? notebook : stored;
      const text = patched(file);
      change.after = { ...change.after, bytes: file.splice([{ start: 0, end: file.text.length, text }]) };
    }
    if (moveTo !== undefined && realPath(this.#context.cwd, moveTo) !== change.path) {
      this.#move(given, moveTo);
    }
  }

  #move(from: string, to: string): void {
    const { before } = this.#changeOf(from, realName);
    const moved = this.#remove(from);
    const destination = this.#destination(to);
    if (moved.kind === "link") {
      throw new Failure(`${from} is a link. Move it with bash.`);
    }
    if (destination.after !== undefined) {
      throw new Failure(`${to} exists, so ${from} cannot move there. Delete it first.`);
    }
    Object.assign(destination, { after: moved, movedFrom: before });
  }
}
