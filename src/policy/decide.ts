import type { Boundary } from "../core/boundary.ts";
import { type Action, type FileAction, isChange, subjectOf } from "./action.ts";
import { isLikelySecret } from "./secrets.ts";
import { isGitControl, placeWrite } from "./writes.ts";

export type ApprovalMode = "auto" | "ask" | "yolo" | "preview";

export interface Policy {
  mode: ApprovalMode;
  /** False when the user has turned the sandbox off. */
  confined: boolean;
  boundary: Boundary;
  /** The keys of the questions that the user has answered with "always". */
  approved: ReadonlySet<string>;
}

export interface Question {
  /** What an "always" covers. */
  key: string;
  text: string;
  /** What the model is told when nobody is there to answer. */
  unanswered: string;
  /** Even the call's error message could show the file in question. */
  guardsContent?: boolean;
}

export type Decision =
  | { verdict: "deny"; reason: string }
  /** The call runs, or is only shown, once every question has a yes. */
  | { verdict: "run" | "preview"; questions: Question[] };

/** The key of the question whose "always" opens plank's home for the rest of the run. */
export const HOME_GRANT = "plank home";

export function decide(policy: Policy, tool: string, actions: Action[]): Decision {
  for (const action of actions) {
    const reason =
      action.kind === "write" || action.kind === "delete" ? refuseWrite(policy, action) : undefined;
    if (reason !== undefined) {
      return { verdict: "deny", reason };
    }
  }
  const previewed = policy.mode === "preview" && actions.some(isChange);
  const questions = actions
    .filter((action) => !previewed || !isChange(action))
    .flatMap((action) => questionsFor(policy, tool, action))
    .filter(({ key }) => !policy.approved.has(key));
  return { verdict: previewed ? "preview" : "run", questions };
}

function refuseWrite({ boundary, confined }: Policy, { path, named }: FileAction): string | undefined {
  const placement = placeWrite(boundary, path);
  if (placement === "git control" || isGitControl(boundary, named)) {
    return `${path} decides which programs git runs, so only the user may change it.`;
  }
  if (confined && placement === "outside") {
    return escapes(boundary, path);
  }
  return undefined;
}

function questionsFor(policy: Policy, tool: string, action: Action): Question[] {
  const writes = action.kind === "write" || action.kind === "delete";
  if (writes && policy.confined && placeWrite(policy.boundary, action.path) === "plank home") {
    const text = `Allow a write to ${action.path}, in plank's own folder?`;
    return [{ key: HOME_GRANT, text, unanswered: escapes(policy.boundary, action.path) }];
  }
  if (action.kind === "read" && policy.mode !== "yolo" && [action.path, action.named].some(isLikelySecret)) {
    const text = `Let the model see ${action.path}, which may hold a secret?`;
    return [
      {
        key: `read ${action.path}`,
        text,
        unanswered: needsApproval(`${action.path} may hold a secret`),
        guardsContent: true,
      },
    ];
  }
  if (policy.mode === "ask" && isChange(action)) {
    const key = writes ? "edit" : `${tool} ${subjectOf(action)}`;
    const text = writes ? "Make this change?" : `Run this ${action.kind === "execute" ? "command" : "tool"}?`;
    return [{ key, text, unanswered: needsApproval("the approval mode is ask") }];
  }
  return [];
}

function escapes({ plankHome }: Boundary, path: string): string {
  return (
    `write path escapes workspace: ${path}\nWrite inside the workspace instead. ` +
    `The user can allow it with "writablePaths" in ${plankHome}/sandbox.json.`
  );
}

function needsApproval(cause: string): string {
  return `${cause}, so this call needs the user's approval, and nobody is here to give it. Do not retry; tell the user.`;
}
