import { closeSync, existsSync, openSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import type { Configured } from "../../config/configured.ts";
import type { Image, Message, Prefix } from "../../core/conversation.ts";
import { Failure, UsageError, describeError, errorCode } from "../../core/failure.ts";
import { fenced, flatLine, plural } from "../../core/text.ts";
import type { SlashCommand } from "../../core/turn.ts";
import { realPath } from "../../platform/paths.ts";
import { SessionKeeper } from "../../session/keeper.ts";
import type { Session } from "../../session/session.ts";
import { MODEL_STATE, formatTarget, readTarget, targetOf } from "../models/target.ts";
import type { Undo } from "../undo/feature.ts";
import { chooseSession, excerpt, formatListing } from "./listing.ts";

const KEEPS_INSTRUCTIONS =
  "is ignored: a resumed session keeps the instructions that it began with. /new uses it.";

/** No session is made, and `freshPrefix` is not called, until one is asked for. */
export function openSessions(configured: Configured, freshPrefix: () => Prefix): SessionKeeper {
  const { home, projectRoot: project, commandLine, emit } = configured;
  return new SessionKeeper({ home, project, saving: !commandLine.has("no-session"), freshPrefix, emit });
}

/** It resumes the session that the flags name, which may need a prefix, so it follows the features that add to one. */
export async function sessionsFeature(host: Host, keeper: SessionKeeper, undo: Undo): Promise<Feature> {
  await resumeAsAsked(host, keeper);
  return {
    commands: sessionCommands(host, keeper, undo),
    observe(event) {
      if (event.type === "end") {
        keeper.sync();
      }
    },
    async close() {
      const { id, journal, started } = keeper.current();
      await keeper.close();
      if (host.person.present && started && journal?.failing === false) {
        host.emit({ type: "notice", text: `To go on later: plank --resume ${id}` });
      }
    },
  };
}

function sessionCommands(host: Host, keeper: SessionKeeper, undo: Undo): SlashCommand[] {
  return [
    {
      name: "sessions",
      summary: "List this project's sessions",
      immediate: true,
      run: async () => formatListing([...(await keeper.list())], keeper.current().id),
    },
    {
      name: "resume",
      usage: "[ID]",
      summary: "Switch to a saved session",
      run: (id) => resumeCommand(host, keeper, id),
    },
    {
      name: "new",
      summary: "Start an empty session",
      async run() {
        await keeper.startNew();
        return `Started session ${keeper.current().id}.`;
      },
    },
    {
      name: "fork",
      summary: "Go on in a copy of this session",
      run: () => undo.settle().then(() => fork(keeper)),
    },
    {
      name: "export",
      usage: "[FILE]",
      summary: "Write this session to a Markdown file",
      async run(file) {
        const session = keeper.current();
        return `Exported to ${exportTranscript(session.id, session.history(), host.cwd, file)}`;
      },
    },
  ];
}

async function resumeAsAsked(host: Host, keeper: SessionKeeper): Promise<void> {
  const { commandLine, emit } = host;
  const id = commandLine.value("resume");
  if (id !== undefined && commandLine.has("continue")) {
    throw new UsageError("Give either --continue or --resume, not both.");
  }
  if (id !== undefined) {
    await resume(host, keeper, id);
  } else if (commandLine.has("continue")) {
    const [latest] = await keeper.list();
    if (latest === undefined) {
      emit({ type: "notice", text: "This project has no session to continue, so this is a new one." });
    } else {
      await resume(host, keeper, latest.id);
    }
  }
}

async function resume(host: Host, keeper: SessionKeeper, id: string): Promise<boolean> {
  const switched = await keeper.resume(id);
  if (switched) {
    announceResumed(host, keeper.current());
    if (host.engines.info !== undefined) {
      pointToOwnModel(host, keeper.current());
    }
  }
  return switched;
}

function announceResumed({ commandLine, emit, warn, person }: Host, session: Session): void {
  emit({ type: "notice", text: recap(session, person.present) });
  const system = commandLine.value("system")?.trim();
  if (system !== undefined && !`${session.prefix().system}\n`.startsWith(`${system}\n`)) {
    warn(`-sys ${KEEPS_INSTRUCTIONS}`);
  }
  if (!session.prefix().system.endsWith(commandLine.value("append-system-prompt")?.trim() ?? "")) {
    warn(`--append-system-prompt ${KEEPS_INSTRUCTIONS}`);
  }
}

/** A line that says where a session stopped. A person is shown the last exchange by their UI. */
function recap({ id, messageCount, lastPrompt }: Session, personPresent: boolean): string {
  const opening = `Resumed session ${id}, with ${plural(messageCount, "message")}.`;
  return lastPrompt === undefined || personPresent
    ? opening
    : `${opening} Last prompt: ${excerpt(lastPrompt)}`;
}

/** `/resume` keeps the model that is loaded, since changing it can take minutes. */
function pointToOwnModel(host: Host, session: Session): void {
  const noted = readTarget(session.state(MODEL_STATE));
  const own = noted === undefined ? "" : flatLine(formatTarget(noted));
  if (own !== "" && own !== formatTarget(targetOf(host))) {
    host.emit({ type: "notice", text: `This session ran on another model. To go back to it: /model ${own}` });
  }
}

async function resumeCommand(host: Host, keeper: SessionKeeper, typed: string): Promise<string | undefined> {
  if (typed !== "") {
    return (await resume(host, keeper, typed)) ? undefined : "That is the current session.";
  }
  const others = [...(await keeper.list())].filter(({ id }) => id !== keeper.current().id);
  if (others.length === 0) {
    return "This project has no other saved session.";
  }
  if (!host.person.present) {
    return `${formatListing(others)}\nChoose one with /resume ID.`;
  }
  const id = await chooseSession(host.person, others);
  return id === undefined ? undefined : resumeCommand(host, keeper, id);
}

async function fork(keeper: SessionKeeper): Promise<string> {
  const origin = keeper.current();
  if (origin.messageCount === 0) {
    throw new Failure("This session is empty, so there is nothing to fork.");
  }
  await keeper.fork();
  return `Now in session ${keeper.current().id}, a copy of ${origin.id}.`;
}

/** Writes a transcript to a new file, and returns its path. */
export function exportTranscript(
  id: string,
  messages: Iterable<Message>,
  cwd: string,
  typed: string,
): string {
  const name = typed.trim().replace(/^(["'])(.*)\1$/, "$2");
  const path = name === "" ? unusedPath(cwd, `plank-${id}`) : realPath(cwd, name);
  let made = false;
  try {
    const descriptor = openSync(path, "wx", 0o600);
    made = true;
    writeTranscript(descriptor, id, messages);
  } catch (error) {
    if (errorCode(error) === "EEXIST") {
      throw new Failure(`${path} exists already. Give another name.`);
    }
    if (made) {
      rmSync(path, { force: true });
    }
    throw new Failure(`Cannot write ${path}: ${describeError(error)}`);
  }
  return path;
}

/** A message at a time, since the whole may not fit in memory. It closes the file. */
function writeTranscript(descriptor: number, id: string, messages: Iterable<Message>): void {
  try {
    writeFileSync(descriptor, `# plank session ${id}`);
    for (const message of messages) {
      writeFileSync(descriptor, `\n\n${sectionsOf(message).join("\n\n")}`);
    }
    writeFileSync(descriptor, "\n");
  } finally {
    closeSync(descriptor);
  }
}

function unusedPath(folder: string, stem: string): string {
  let path = join(folder, `${stem}.md`);
  for (let copy = 2; existsSync(path); copy++) {
    path = join(folder, `${stem}-${copy}.md`);
  }
  return path;
}

function sectionsOf(message: Message): string[] {
  if (message.type === "user") {
    return ["## User", message.text, ...pictures(message.images)];
  }
  if (message.type === "note") {
    return ["**Note from plank**", fenced(message.text), ...pictures(message.images)];
  }
  if (message.type === "result") {
    const heading = message.ok ? "**Result**" : "**Result (failed)**";
    return [heading, fenced(message.text), ...pictures(message.images)];
  }
  return [
    "## Assistant",
    message.thinking && `<details><summary>Thinking</summary>\n\n${fenced(message.thinking)}\n\n</details>`,
    message.text,
    ...message.calls.flatMap((call) => ["**Tool call**", fenced(`${call.name} ${call.arguments}`)]),
  ].filter(Boolean);
}

/** Inline, so that the export stays one file. */
function pictures(images: Image[] = []): string[] {
  return images.map(({ mediaType, base64 }) => `![Image](data:${mediaType};base64,${base64})`);
}
