import { existsSync, symlinkSync } from "node:fs";
import { join, relative } from "node:path";
import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import { isGuided, wantsShortPrompt } from "../../agent/request.ts";
import { MAIN_LANE } from "../../core/engine.ts";
import { warnOnce } from "../../core/events.ts";
import { Failure, describeError } from "../../core/failure.ts";
import { estimateTokens, headWithin, today } from "../../core/text.ts";
import type { Turn } from "../../core/turn.ts";
import { worktreeAt } from "../../core/worktree.ts";
import { hashOf } from "../../platform/files/entry.ts";
import { type GitOptions, runGit } from "../../platform/git.ts";
import { hasEntry, realUserHome, writeAtomically } from "../../platform/paths.ts";
import { FILE_NAME, nestedInstructions, readInstructions } from "./files.ts";
import initText from "./init.md" with { type: "text" };

const OTHER_NAME = "CLAUDE.md";
/** A folder with none of these is no project, and there would be nothing to write about it. */
const PROJECT_MARKS = [".git", "package.json", "Cargo.toml", "pyproject.toml", "go.mod", "Makefile"];
const TOLD_KEY = "sessionStart.told";
/** This note is prefilled in every session, however warm the cache is. */
const MOST_CHANGE_TOKENS = 50;
const MOST_BRANCH_TOKENS = 25;

export function instructionsFeature(host: Host): Feature[] {
  return [...(host.settings["context.sessionNote"] ? [sessionStartNote(host)] : []), instructionFiles(host)];
}

/** Shows the model the AGENTS.md files, and helps a project that has none to get one. */
function instructionFiles(host: Host): Feature {
  const warn = warnOnce(host.warn);
  const initPrompt = (wish: string) => {
    const folder = host.folder();
    const target = relative(folder, join(worktreeAt(folder)?.path ?? host.projectRoot, FILE_NAME));
    return `${initText}Its path is ${target}\n${wish}`.trim();
  };
  let accepted = false;
  // Not awaited, so that the model loads while the user reads the question.
  setUpInstructions(host).then(
    (answer) => {
      accepted = answer;
      return accepted && host.wake();
    },
    (error: unknown) => warn(`Could not set up ${FILE_NAME}: ${describeError(error)}`),
  );
  return {
    projectText: () => readInstructions(host, warn),
    ...nestedInstructions(host, warn),
    commands: [
      {
        name: "init",
        usage: "[INSTRUCTION]",
        summary: `Have the model read the project and write ${FILE_NAME}`,
        async run(wish) {
          if (!host.settings["tools.enabled"]) {
            throw new Failure("/init needs tools, and they are turned off.");
          }
          accepted = false;
          return { prompt: initPrompt(wish) };
        },
      },
    ],
    pendingWakeUps: () => (accepted ? 1 : 0),
    async beforeTurn({ conversation, lane }) {
      if (accepted && lane === MAIN_LANE) {
        accepted = false;
        conversation.append({ type: "user", text: initPrompt("") });
      }
    },
  };
}

/**
 * Links AGENTS.md to a CLAUDE.md before it returns, or else offers to generate one and resolves with the
 * answer. Each happens once for a project, so a deleted link or a "no" stands.
 */
async function setUpInstructions(host: Host): Promise<boolean> {
  const { projectRoot, cwd, home, person, emit } = host;
  const path = join(projectRoot, FILE_NAME);
  if (!person.present || hasEntry(path) || projectRoot === realUserHome()) {
    return false;
  }
  const record = (step: string) =>
    join(home, "visited", `${hashOf(Buffer.from(projectRoot)).slice(0, 32)}.${step}`);
  if (existsSync(join(projectRoot, OTHER_NAME))) {
    if (!existsSync(record("linked"))) {
      symlinkSync(OTHER_NAME, path);
      emit({ type: "notice", text: `Linked ${FILE_NAME} to ${OTHER_NAME}.` });
      writeAtomically(record("linked"), `${projectRoot}\n`);
    }
    return false;
  }
  const isProject = PROJECT_MARKS.some((name) => existsSync(join(projectRoot, name)));
  if (
    !isProject ||
    // The question would hide the turn that the user has already asked for.
    host.commandLine.firstPrompt !== undefined ||
    !host.settings["tools.enabled"] ||
    hasEntry(join(cwd, FILE_NAME)) ||
    existsSync(record("declined"))
  ) {
    return false;
  }
  if (await person.confirm(`This project has no ${FILE_NAME}. Have the model write one?`)) {
    return true;
  }
  writeAtomically(record("declined"), `${projectRoot}\n`);
  emit({ type: "notice", text: "plank will not ask again here. /init writes one at any time." });
  return false;
}

/** Tells the model the date, folder, sandbox and git status in a note, so that the prefix stays cacheable. */
function sessionStartNote(host: Host): Feature {
  let jobsMayRun = false;
  return {
    async openingNotes(turn) {
      const { conversation, cwd, signal } = turn;
      const sandbox = jobsMayRun ? host.sandbox : undefined;
      jobsMayRun = true;
      // A very small model takes the note for all that it may know, and miscopies the folder into its paths.
      if (isGuided(host)) {
        return;
      }
      const told = conversation.state(TOLD_KEY);
      const text = place(host, turn);
      if (told === text) {
        return;
      }
      const git = told === undefined ? await gitStatus(host, cwd, { signal, sandbox }) : undefined;
      const lines = ["<context>", text, git ?? [], "</context>"].flat();
      conversation.append({ type: "note", text: lines.join("\n") });
      conversation.setState(TOLD_KEY, text);
    },
    survivesCompaction: (turn) => (isGuided(host) ? undefined : place(host, turn)),
  };
}

function place(host: Host, { cwd }: Turn): string {
  const folder = cwd.replaceAll(/\p{Cc}/gu, "?");
  const namesSandbox = host.settings["tools.enabled"] && !wantsShortPrompt(host);
  const sandbox = namesSandbox ? host.sandbox.summarise(cwd) : undefined;
  return [`Date: ${today()}`, `Folder: ${folder}`, sandbox ?? []].flat().join("\n");
}

/** Undefined outside a repository, and when git is missing, fails or is slow: the model can ask it later. */
async function gitStatus(host: Host, cwd: string, options: GitOptions): Promise<string | undefined> {
  const deadline = host.settings["context.gitStatusMs"];
  if (deadline === 0 || !existsSync(join(host.projectRoot, ".git"))) {
    return undefined;
  }
  const signal = AbortSignal.any([AbortSignal.timeout(deadline), options.signal ?? []].flat());
  const flags = ["--porcelain", "--branch", "--no-ahead-behind"];
  const result = await runGit(cwd, ["status", ...flags], { ...options, signal }).catch(() => undefined);
  return result?.status === 0 ? describeStatus(result.stdout) : undefined;
}

function describeStatus(porcelain: string): string {
  const [heading = "", ...changes] = porcelain.trimEnd().split("\n");
  const branch = headWithin(heading.replace(/^## (No commits yet on )?|\.\.\..*/g, ""), MOST_BRANCH_TOKENS);
  const shown: string[] = [];
  for (const change of changes) {
    if (estimateTokens([...shown, change].join(", ")) > MOST_CHANGE_TOKENS) {
      break;
    }
    shown.push(change.trim());
  }
  const rest = changes.length > shown.length ? [`${changes.length - shown.length} more`] : [];
  return `Git branch: ${branch}. Changes: ${[...shown, ...rest].join(", ") || "none"}`;
}
