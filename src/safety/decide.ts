import { basename } from "node:path";
import { type Boundary, type Denial, howToAllow, offerFor } from "../core/sandbox.ts";
import { isWithin, isWithinAnyCase } from "../core/within.ts";
import { isLikelySecret } from "../platform/secret-files.ts";
import {
  type Action,
  type FileAction,
  isChange,
  isFileChange,
  isGitControl,
  placeWrite,
  subjectOf,
} from "./action.ts";
import { matchesCommand } from "./command-pattern.ts";
import { type Anchors, allowsCommand, findRestriction, isAllowed } from "./match.ts";
import { prefixOf } from "./prefix.ts";
import type { Rules } from "./rules.ts";
import type { Word } from "./shell-line.ts";

export type ApprovalMode = "auto" | "ask" | "yolo" | "preview";

export interface Policy {
  mode: ApprovalMode;
  /** Plan mode. No approval mode or rule lifts it. */
  planning?: boolean;
  /** True until the user has given standing consent to web access. */
  webNeedsConsent?: boolean;
  /** False when the user has turned the sandbox off. */
  confined: boolean;
  /** Whether the user lets this command line run outside the sandbox. */
  excludes(command: string): boolean;
  /** Why this command would run outside a sandbox that is on, if it would. */
  sandboxFault(command: string): string | undefined;
  boundary: Boundary;
  anchors: Anchors;
  rules: Rules;
  /** What could not be read and may have held a restriction. While there is any, every effect is asked about. */
  unreadable: string[];
  /** The keys of the questions that the user has answered with "always". */
  approved: ReadonlySet<string>;
  /** The commands that "always" covers, as patterns. Unlike allow rules, they answer only the question of `ask` mode. */
  prefixes: string[];
}

/** What a look at the disk and the repository has shown about a call. */
export interface Findings {
  /** What `command`, which is part of `line`, would destroy for good. */
  losses: { line: string; command: string; what: string }[];
  /** Real paths outside the git directory that git runs as hooks. */
  hooks: string[];
  /** A git command would change `path`, which is closed. It is `top`, the repository's, if any file might change. */
  partial?: PartialCheckout;
  /** Of a shell line that `ask` mode would put to a person. */
  parts?: LineParts;
}

export interface LineParts {
  /** The commands that do more than look. */
  acting: Word[][];
  /** The files that the others could show. */
  shown: FileAction[];
}

interface PartialCheckout {
  command: string;
  top: string;
  path: string;
}

export interface Question {
  /** What an "always" covers. */
  key: string;
  /** The same, for a person to read. */
  covers: string;
  /** Patterns that would answer this question for the like of this command. */
  prefixes?: string[];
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
  /** A yes cannot be taken back. */
  isFinal?: boolean;
  /** The folder that becomes writable once the answer lasts. */
  opens?: string;
  /** Set where it is the sandbox that stands in the way. */
  denial?: Denial;
}

interface Refused {
  reason: string;
  denial?: Denial;
}

type Decision =
  | ({ verdict: "deny" } & Refused)
  /** The call runs, or is only shown, once every question has a yes. */
  | { verdict: "run" | "preview"; questions: Question[] }
  /** It runs in the same way, but with no writable root and no network. */
  | { verdict: "look"; questions: Question[] };

/** The key of the question whose "always" is saved as `web.consent`. */
export const WEB_CONSENT = "web";

const EXACT = "this exact command";

/** A question that named more would not be read. */
const MOST_NAMED_SECRETS = 3;

/** Lets a rule that names a tool catch it even when it has no effect. */
const NO_EFFECT: Action = { kind: "unknown" };

export function isRefusedInPlanMode({ kind }: Pick<Action, "kind">): boolean {
  return kind !== "read" && kind !== "network" && kind !== "memory";
}

export function decide(
  policy: Policy,
  tool: string,
  actions: Action[],
  findings: Findings = { losses: [], hooks: [] },
): Decision {
  if (policy.planning && actions.some(isRefusedInPlanMode)) {
    const reason = `${tool} is refused in plan mode, which only the user ends. Keep to reading and searching, then present your plan.`;
    return { verdict: "deny", reason };
  }
  for (const action of actions.length > 0 ? actions : [NO_EFFECT]) {
    const refused = refuse(policy, tool, action, findings);
    if (refused !== undefined) {
      return { verdict: "deny", ...refused };
    }
  }
  const previewed = policy.mode === "preview" && actions.some(isChange);
  const happening = actions.filter((action) => !previewed || !isChange(action));
  const questions =
    actions.length === 0
      ? ruleQuestions(policy, tool, NO_EFFECT)
      : happening.flatMap((action) => questionsFor(policy, tool, action, findings));
  const looks = actions.some((action) => isLook(policy, tool, action, findings));
  return {
    verdict: previewed ? "preview" : looks ? "look" : "run",
    questions: questions.filter(({ key }) => !policy.approved.has(key)),
  };
}

function refuse(
  policy: Policy,
  tool: string,
  action: Action,
  { hooks, partial }: Findings,
): Refused | undefined {
  const { boundary } = policy;
  const denial = findRestriction(policy.rules.deny, tool, action, policy.anchors);
  if (denial !== undefined && !denial.maybe) {
    return {
      reason: `the permission rule ${denial.rule.text} denies this call. Do not try it another way; tell the user.`,
    };
  }
  // To offer such a repository would be to offer the user's own configuration.
  if (action.kind === "execute" && partial !== undefined && isWithin(partial.top, boundary.userHome)) {
    const reason = `${describePartial(partial)}, so it was not run. The user can run it themselves, with !.`;
    return { reason, denial: { text: reason, path: partial.path } };
  }
  if (!isFileChange(action)) {
    return undefined;
  }
  const placement = placeWrite(boundary, action.path);
  const isHook = hooks.some((hook) => isWithinAnyCase(hook, action.path));
  if (placement === "git control" || isGitControl(boundary, action.named) || isHook) {
    return { reason: `${action.named} decides which programs git runs, so only the user may change it.` };
  }
  const escape = policy.confined && placement === "outside" ? escapes(boundary, action.path) : undefined;
  return escape && { reason: escape.text, denial: escape };
}

function questionsFor(policy: Policy, tool: string, action: Action, findings: Findings): Question[] {
  const waived = policy.mode === "yolo" || isAllowed(policy.rules.allow, tool, action, policy.anchors);
  const questions = [
    ...policy.unreadable
      .slice(0, 1)
      .map((what) => question("unreadable", "every call", `the permission rules cannot be read (${what})`)),
    ...ruleQuestions(policy, tool, action),
    ...sandboxQuestions(policy, action, findings),
    ...(waived
      ? []
      : [...lossQuestions(policy, tool, action, findings), ...modeQuestions(policy, tool, action, findings)]),
  ];
  return questions.map((asked) => ({ ...asked, guardsContent: action.kind === "read" }));
}

/** A rule need only allow the one command of the line that destroys something. */
function lossQuestions({ rules }: Policy, tool: string, action: Action, { losses }: Findings): Question[] {
  return losses
    .filter(({ line }) => line === subjectOf(action))
    .filter(({ command }) => !allowsCommand(rules.allow, tool, command))
    .map(({ line, command, what }) => {
      const cause = `it destroys ${what}, which /undo cannot bring back`;
      const rule = JSON.stringify(`bash(${command})`);
      const unanswered =
        `this command needs the user's approval, and nobody is here to give it: ${cause}. Nothing was run. Do not try it another way; ` +
        `tell the user, who can allow it with ${rule} in permissions.allow, or with --approve yolo.`;
      return { key: `loss ${what} ${line}`, covers: EXACT, cause, unanswered, isFinal: true };
    });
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
  return action.kind === "execute"
    ? [question(`rule ${text} ${action.command}`, EXACT, cause)]
    : [question(`rule ${text} `, `all under ${text}`, cause)];
}

/** Neither `yolo` nor an allow rule answers these: the sandbox stays. */
function sandboxQuestions(policy: Policy, action: Action, { partial }: Findings): Question[] {
  const { boundary, confined } = policy;
  if (confined && isFileChange(action) && placeWrite(boundary, action.path) === "plank home") {
    const asked = question("plank home", "all of plank's folder", `${action.path} is in plank's own folder`);
    const denial = escapes(boundary, action.path);
    return [{ ...asked, unanswered: denial.text, denial, opens: boundary.plankHome }];
  }
  const fault = confined && action.kind === "execute" ? policy.sandboxFault(action.command) : undefined;
  const cause = `the sandbox does not work here (${fault}) and the command would run unconfined`;
  if (fault !== undefined) {
    return [question(`unconfined ${subjectOf(action)}`, EXACT, cause)];
  }
  return action.kind === "execute" && partial !== undefined ? [repositoryQuestion(partial)] : [];
}

function repositoryQuestion(partial: PartialCheckout): Question {
  const { top, path } = partial;
  const offer = `${top}/`;
  const unanswered =
    `${describePartial(partial)}, and would leave the working tree half changed. Nothing was run. Do not try it another way; ` +
    `tell the user, who can open the whole repository with "/sandbox allow ${offer}" or --add-dir ${top}.`;
  return {
    key: `open ${top}`,
    covers: "the whole repository",
    cause: undefined,
    wording: `${describePartial(partial)}. Let the model write in all of ${top} until plank exits, and run this?`,
    unanswered,
    denial: { text: unanswered, path, offer },
    opens: top,
    askedOnce: true,
  };
}

function describePartial({ command, top, path }: PartialCheckout): string {
  return `${command} ${path === top ? "may change files" : `would change ${path},`} outside the workspace`;
}

function modeQuestions(policy: Policy, tool: string, action: Action, { parts }: Findings): Question[] {
  if (action.kind === "network" && policy.webNeedsConsent) {
    return [consentQuestion(action.host)];
  }
  if (action.kind === "read" && isSecret(action)) {
    return [secretQuestion(action)];
  }
  if (isFileChange(action) && /\/\.plank(\/(settings|sandbox)\.json)?$/i.test(action.named)) {
    return [
      question(
        `write ${action.path}`,
        "changing this file",
        `${action.named} holds this project's restrictions`,
      ),
    ];
  }
  if (policy.mode !== "ask" || !isChange(action)) {
    return [];
  }
  const [key, covers] = isFileChange(action)
    ? ["edit", "all edits"]
    : [`${tool} ${subjectOf(action)}`, action.kind === "execute" ? EXACT : `all calls of ${tool}`];
  const asked = { ...question(key, covers, "the approval mode is ask"), cause: undefined };
  return parts === undefined || policy.approved.has(key) ? [asked] : lineQuestions(policy, asked, parts);
}

/** A line needs no approval if each of its commands only looks or has a prefix that the user approved. */
function lineQuestions(policy: Policy, asked: Question, parts: LineParts): Question[] {
  const secrets = secretsShown(policy, parts);
  if (secrets === undefined) {
    return [asked];
  }
  const spell = (words: Word[]) => words.map(({ text }) => text).join(" ");
  const prefixes = parts.acting
    .filter((words) => !policy.prefixes.some((prefix) => matchesCommand(prefix, spell(words))))
    .map(prefixOf);
  if (prefixes.length === 0) {
    return secrets;
  }
  const isOffered = prefixes.every((prefix) => prefix !== undefined);
  return [...secrets, isOffered ? { ...asked, prefixes: [...new Set(prefixes)] } : asked];
}

/** Nothing if a rule guards one of the files, or the secrets are many. The whole command is then asked about. */
function secretsShown({ rules, anchors, approved }: Policy, { shown }: LineParts): Question[] | undefined {
  const guards = [...rules.deny, ...rules.ask];
  const secrets = shown
    .filter((file) => isSecret(file) && !isAllowed(rules.allow, "read", file, anchors))
    .map(secretQuestion)
    .filter(({ key }) => !approved.has(key));
  const isGuarded = shown.some((file) => findRestriction(guards, "read", file, anchors));
  return isGuarded || secrets.length > MOST_NAMED_SECRETS ? undefined : secrets;
}

/** Whether the line goes unasked for no other reason than that it only looks. */
function isLook(policy: Policy, tool: string, action: Action, { parts }: Findings): boolean {
  return (
    parts?.acting.length === 0 &&
    secretsShown(policy, parts) !== undefined &&
    !policy.approved.has(`${tool} ${subjectOf(action)}`) &&
    !isAllowed(policy.rules.allow, tool, action, policy.anchors)
  );
}

function isSecret({ path, named }: FileAction): boolean {
  return isLikelySecret(path) || isLikelySecret(named);
}

function secretQuestion({ path }: FileAction): Question {
  return question(`read ${path}`, `reading ${basename(path)}`, `${path} may hold a secret`);
}

function consentQuestion(host: string): Question {
  return {
    key: WEB_CONSENT,
    covers: "the web",
    cause: undefined,
    wording: `Let the model use the web, starting with ${host}? Yes lasts until plank exits; Always is saved in your settings.`,
    askedOnce: true,
    unanswered:
      "web access needs the user's consent, and nobody is here to give it. Do not retry; tell the user to set web.consent to true in their own settings.",
  };
}

function question(key: string, covers: string, cause: string): Question {
  return {
    key,
    covers,
    cause,
    unanswered: `${cause}, so this call needs the user's approval, and nobody is here to give it. Do not retry; tell the user.`,
  };
}

function escapes(boundary: Boundary, path: string): Denial {
  const { mainCheckout, workspace } = boundary;
  const inMain = mainCheckout !== undefined && isWithin(mainCheckout, path);
  const place = inMain ? `your worktree, ${workspace},` : "the workspace";
  const offer = offerFor(boundary, path);
  const text = `write path escapes workspace: ${path}\nWrite inside ${place} instead. ${howToAllow(boundary, offer)}`;
  return { text, path, offer };
}
