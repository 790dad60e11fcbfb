import type { CommandLine, Place } from "../../config/configured.ts";
import { EXIT, Failure, UsageError } from "../../core/failure.ts";
import type { Person } from "../../core/person.ts";
import { findProjectRoot, openHome, realPath } from "../../platform/paths.ts";
import { loadOuterFolders } from "../../platform/worktree-folders.ts";
import type { SessionSummary } from "../../session/catalog.ts";

const TITLE_LENGTH = 60;

/** `plank sessions`. */
export async function runSessionsCommand({ words }: CommandLine): Promise<number> {
  if (words.length > 1) {
    throw new UsageError("plank sessions takes no arguments. To resume one, use --resume ID.");
  }
  const { listSessions } = await import("../../session/catalog.ts");
  const project = findProjectRoot(realPath(process.cwd(), "."));
  const home = openHome();
  loadOuterFolders(home);
  process.stdout.write(`${formatListing([...listSessions(home, project)])}\n`);
  return EXIT.done;
}

/** `plank --resume` with no id. */
export async function chooseAtStart({ home, projectRoot, person }: Place): Promise<string> {
  if (!person.present) {
    throw new UsageError("--resume needs an id when there is no terminal to choose in. See plank sessions.");
  }
  const { listSessions } = await import("../../session/catalog.ts");
  const sessions = [...listSessions(home, projectRoot)];
  if (sessions.length === 0) {
    throw new Failure(formatListing(sessions));
  }
  const id = await chooseSession(person, sessions);
  if (id === undefined) {
    throw new Failure("No session was chosen.", EXIT.interrupted);
  }
  return id;
}

export function chooseSession(person: Person, sessions: SessionSummary[]): Promise<string | undefined> {
  const choices = sessions.map((session) => ({
    value: session.id,
    label: `${localTime(session.updated)}  ${describeSession(session)}`,
    hint: session.id,
  }));
  return person.choose("Resume which session?", choices);
}

export function formatListing(sessions: SessionSummary[], currentId?: string): string {
  if (sessions.length === 0) {
    return "This project has no saved sessions.";
  }
  return sessions
    .map((session) => {
      const mark = session.id === currentId ? "  (current)" : "";
      return `${session.id}  ${localTime(session.updated)}  ${describeSession(session)}${mark}`;
    })
    .join("\n");
}

function describeSession({ title, forkedFrom }: SessionSummary): string {
  const origin = forkedFrom === undefined ? "" : ` (fork of ${excerpt(forkedFrom)})`;
  return `${excerpt(title) || "(no prompt)"}${origin}`;
}

function localTime(time: Date): string {
  if (time.getTime() === 0) {
    return "(date unknown)".padEnd("YYYY-MM-DD HH:MM".length);
  }
  const shifted = new Date(time.getTime() - time.getTimezoneOffset() * 60_000);
  return shifted.toISOString().slice(0, 16).replace("T", " ");
}

/** The opening of stored text, with nothing in it that a terminal would obey. */
export function excerpt(text: string): string {
  const flat = text.replaceAll(/[\p{Cc}\p{Bidi_Control}\s]+/gu, " ").trim();
  return flat.length > TITLE_LENGTH ? `${flat.slice(0, TITLE_LENGTH - 1).toWellFormed()}…` : flat;
}
