import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import { type ChangedFile, withWarnings } from "../../core/tool.ts";
import { grammarOf } from "../../platform/syntax/grammar.ts";
import type { Reviewer } from "./review.ts";

const MOST_REMARKS = 3;

/** Adds to the result of an edit the syntax error that it brought in. The edit stands either way. */
export function syntaxErrorsFeature({ home, settings }: Host): Feature {
  let reviewer: Promise<Reviewer> | undefined;
  return {
    stage: "syntax check",
    async aroundCall(call, next, turn) {
      const output = await next(call);
      const files = settings["tools.syntaxCheck"] ? (output.changes ?? []).filter(isKnown) : [];
      const deleted = files.filter(({ change }) => change === "delete");
      const remarks: string[] = [];
      for (const file of files.filter(({ change }) => change !== "delete")) {
        if (remarks.length === MOST_REMARKS || turn.signal.aborted) {
          break;
        }
        reviewer ??= import("./review.ts").then((module) => new module.Reviewer(home));
        // The file has changed by now, so a check that fails must not make the call look failed.
        const remark = await reviewer
          .then((loaded) => loaded.review(file, deleted, turn.cwd))
          .catch(() => undefined);
        remarks.push(...(remark === undefined ? [] : [remark]));
      }
      return withWarnings(output, ...remarks);
    },
  };
}

export function isKnown({ path }: Pick<ChangedFile, "path">): boolean {
  return grammarOf(path) !== undefined || /\.jsonc?$/.test(path);
}
