import type { CommandLine } from "../../config/configured.ts";
import { EXIT, UsageError } from "../../core/failure.ts";
import { findProjectRoot, openHome, realPath } from "../../platform/paths.ts";
import type { SessionSummary } from "../../session/catalog.ts";

const TITLE_LENGTH = 60;

/** `plank sessions`. */
export async function runSessionsCommand({ words }: CommandLine): Promise<number> {
  if (words.length > 1) {
    throw new UsageError("plank sessions takes no arguments. To resume one, use --resume ID.");
  }
  const { listSessions } = await import("../../session/catalog.ts");
  const project = findProjectRoot(realPath(process.cwd(), "."));
  process.stdout.write(`${formatListing([...listSessions(openHome(), project)])}\n`);
  return EXIT.done;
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

export function describeSession({ title, forkedFrom }: SessionSummary): string {
  const origin = forkedFrom === undefined ? "" : ` (fork of ${excerpt(forkedFrom)})`;
  return `${excerpt(title) || "(no prompt)"}${origin}`;
}

export function localTime(time: Date): string {
  const shifted = new Date(time.getTime() - time.getTimezoneOffset() * 60_000);
  return shifted.toISOString().slice(0, 16).replace("T", " ");
}

/** The opening of stored text, with nothing in it that a terminal would obey. */
export function excerpt(text: string): string {
  const flat = text.replaceAll(/[\p{Cc}\p{Bidi_Control}\s]+/gu, " ").trim();
  return flat.length > TITLE_LENGTH ? `${flat.slice(0, TITLE_LENGTH - 1).toWellFormed()}…` : flat;
}
