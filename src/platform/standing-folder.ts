import { existsSync } from "node:fs";
import { inMainCheckout } from "../core/worktree.ts";

/** A run can outlive the worktree that it began in. The main checkout then stands in for it. */
export function standingFolder(path: string): string {
  return existsSync(path) ? path : inMainCheckout(path);
}
