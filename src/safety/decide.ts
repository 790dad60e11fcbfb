import { type Boundary, howToAllow } from "../core/sandbox.ts";
import { isWithin } from "../core/within.ts";
import { isLikelySecret } from "../platform/secret-files.ts";
import { type Action, type FileAction, isChange, isGitControl, placeWrite, subjectOf } from "./action.ts";
import { type Anchors, findRestriction, isAllowed } from "./match.ts";
import type { Rules } from "./rules.ts";

export type ApprovalMode = "auto" | "ask" | "yolo" | "preview";

export interface Policy {
  mode: ApprovalMode;
  /** Plan mode. No approval mode or rule lifts it. */
  planning?: boolean;
  /** True until the user has given standing consent to web access. */
  webNeedsConsent?: boolean;
  /** False when the user has turned the sandbox off. */
  confined: boolean;
  /** Why this command would run outside a sandbox that is on, if it would. */
  sandboxFault(command: string): string | undefined;
  boundary: Boundary;
  anchors: Anchors;
  rules: Rules;
  /** What could not be read and may have held a restriction. While there is any, every effect is asked about. */
  unreadable: string[];
  /** The keys of the questions that the user has answered with "always". */
  approved: ReadonlySet<string>;
}

export interface Question {
  /** What an "always" covers. */
  key: string;
  /** What is unusual about the call. The approval mode alone is no cause worth naming. */
  cause: string | undefined;
  /** What the model is told when nobody is there to answer. */
  unanswered: string;
  /** Even the call's error message could show the file in question. */
  guardsContent?: boolean;
  /** The whole question, where a cause would not say what the answers mean. */
  wording?: string;
  /** A plain yes lasts for the rest of the run. */
  askedOnce?: boolean;
}

type Decision =
  | { verdict: "deny"; reason: string }
  /** The call runs, or is only shown, once every question has a yes. */
  | { verdict: "run" | "preview"; questions: Question[] };

/** The key of the question whose "always" opens plank's home for the rest of the run. */
export const HOME_GRANT = "plank home";

/** The key of the question whose "always" is saved as `web.consent`. */
export const WEB_CONSENT = "web";

/** Lets a rule that names a tool catch it even when it has no effect. */
const NO_EFFECT: Action = { kind: "unknown" };

export function isRefusedInPlanMode({ kind }: Pick<Action, "kind">): boolean {
  return kind !== "read" && kind !== "network" && kind !== "memory";
}

export function decide(policy: Policy, tool: string, actions: Action[]): Decision {
  if (policy.planning && actions.some(isRefusedInPlanMode)) {
    const reason = `${tool} is refused in plan mode, which only the user ends. Keep to reading and searching, then present your plan.`;
    return { verdict: "deny", reason };
  }
  for (const action of actions.length > 0 ? actions : [NO_EFFECT]) {
    const reason = refuse(policy, tool, action);
    if (reason !== undefined) {
      return { verdict: "deny", reason };
    }
  }
  const previewed = policy.mode === "preview" && actions.some(isChange);
  const happening = actions.filter((action) => !previewed || !isChange(action));
  const questions =
    actions.length === 0
      ? ruleQuestions(policy, tool, NO_EFFECT)
      : happening.flatMap((action) => questionsFor(policy, tool, action));
  return {
    verdict: previewed ? "preview" : "run",
    questions: questions.filter(({ key }) => !policy.approved.has(key)),
  };
}

function refuse(policy: Policy, tool: string, action: Action): string | undefined {
  const denial = findRestriction(policy.rules.deny, tool, action, policy.anchors);
  if (denial !== undefined && !denial.maybe) {
    return `the permission rule ${denial.rule.text} denies this call. Do not try it another way; tell the user.`;
  }
  if (!isFileChange(action)) {
    return undefined;
  }
  const placement = placeWrite(policy.boundary, action.path);
  if (placement === "git control" || isGitControl(policy.boundary, action.named)) {
    return `${action.named} decides which programs git runs, so only the user may change it.`;
  }
  return policy.confined && placement === "outside" ? escapes(policy.boundary, action.path) : undefined;
}

function questionsFor(policy: Policy, tool: string, action: Action): Question[] {
  const waived = policy.mode === "yolo" || isAllowed(policy.rules.allow, tool, action, policy.anchors);
  const questions = [
    ...policy.unreadable
      .slice(0, 1)
      .map((what) => question("unreadable", `the permission rules cannot be read (${what})`)),
    ...ruleQuestions(policy, tool, action),
    ...sandboxQuestions(policy, action),
    ...(waived ? [] : modeQuestions(policy, tool, action)),
  ];
  return questions.map((asked) => ({ ...asked, guardsContent: action.kind === "read" }));
}

function ruleQuestions({ rules, anchors }: Policy, tool: string, action: Action): Question[] {
  const caught = findRestriction([...rules.ask, ...rules.deny], tool, action, anchors);
  if (caught === undefined) {
    return [];
  }
  const { text } = caught.rule;
  const cause = caught.maybe
    ? `plank cannot tell whether the rule ${text} covers this`
    : `it falls under the rule ${text}`;
  return [question(`rule ${text} ${action.kind === "execute" ? action.command : ""}`, cause)];
}

/** Neither `yolo` nor an allow rule answers these: the sandbox stays. */
function sandboxQuestions(policy: Policy, action: Action): Question[] {
  const { boundary, confined } = policy;
  if (confined && isFileChange(action) && placeWrite(boundary, action.path) === "plank home") {
    const asked = question(HOME_GRANT, `${action.path} is in plank's own folder`);
    return [{ ...asked, unanswered: escapes(boundary, action.path) }];
  }
  const fault = confined && action.kind === "execute" ? policy.sandboxFault(action.command) : undefined;
  const cause = `the sandbox does not work here (${fault}) and the command would run unconfined`;
  return fault === undefined ? [] : [question(`unconfined ${subjectOf(action)}`, cause)];
}

function modeQuestions({ mode, webNeedsConsent }: Policy, tool: string, action: Action): Question[] {
  if (action.kind === "network" && webNeedsConsent) {
    return [consentQuestion(action.host)];
  }
  if (action.kind === "read" && [action.path, action.named].some(isLikelySecret)) {
    return [question(`read ${action.path}`, `${action.path} may hold a secret`)];
  }
  if (isFileChange(action) && /\/\.plank(\/(settings|sandbox)\.json)?$/i.test(action.named)) {
    return [question(`write ${action.path}`, `${action.named} holds this project's restrictions`)];
  }
  if (mode !== "ask" || !isChange(action)) {
    return [];
  }
  const asked = question(
    isFileChange(action) ? "edit" : `${tool} ${subjectOf(action)}`,
    "the approval mode is ask",
  );
  return [{ ...asked, cause: undefined }];
}

function consentQuestion(host: string): Question {
  return {
    key: WEB_CONSENT,
    cause: undefined,
    wording: `Let the model use the web, starting with ${host}? Yes lasts until plank exits; Always is saved in your settings.`,
    askedOnce: true,
    unanswered:
      "web access needs the user's consent, and nobody is here to give it. Do not retry; tell the user to set web.consent to true in their own settings.",
  };
}

function isFileChange(action: Action): action is FileAction & { kind: "write" | "delete" } {
  return action.kind === "write" || action.kind === "delete";
}

function question(key: string, cause: string): Question {
  return {
    key,
    cause,
    unanswered: `${cause}, so this call needs the user's approval, and nobody is here to give it. Do not retry; tell the user.`,
  };
}

function escapes(boundary: Boundary, path: string): string {
  const { mainCheckout, workspace } = boundary;
  const inMain = mainCheckout !== undefined && isWithin(mainCheckout, path);
  const place = inMain ? `your worktree, ${workspace},` : "the workspace";
  return `write path escapes workspace: ${path}\nWrite inside ${place} instead. ${howToAllow(boundary, path)}`;
}
