import type { Conversation, Message } from "../../core/conversation.ts";
import { Failure } from "../../core/failure.ts";
import type { Person } from "../../core/person.ts";
import { plural } from "../../core/text.ts";
import type { SlashCommand } from "../../core/turn.ts";
import { exportTranscript } from "./export.ts";
import { type Listed, describeSession, formatListing, localTime, oneLine } from "./listing.ts";

type Abandoned = Pick<Conversation, "state">;

interface LoggedConversation extends Conversation {
  history(): Message[];
  checkpoints(): string[];
  lastCheckpoint(): string | undefined;
  checkpoint(name: string): void;
  rollback(name: string): Abandoned;
}

interface Keeper {
  current(): LoggedConversation;
  list(): Promise<Iterable<Listed>>;
  resume(id: string): Promise<void>;
  startNew(): Promise<void>;
  fork(): Promise<void>;
}

export interface SessionCapabilities {
  keeper: Keeper;
  person: Person;
  cwd: string;
  afterRollback(abandoned: Abandoned): Promise<void>;
}

export function sessionCommands(capabilities: SessionCapabilities): SlashCommand[] {
  const { keeper, person, cwd } = capabilities;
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
      run: (id) => resume(keeper, person, id),
    },
    {
      name: "new",
      summary: "Start an empty session",
      async run() {
        await keeper.startNew();
        return `Started session ${keeper.current().id}.`;
      },
    },
    { name: "fork", summary: "Go on in a copy of this session", run: () => fork(keeper) },
    {
      name: "export",
      usage: "[FILE]",
      summary: "Write this session to a Markdown file",
      async run(file) {
        const session = keeper.current();
        return `Exported to ${exportTranscript(session.id, session.history(), cwd, file)}`;
      },
    },
    {
      name: "checkpoint",
      usage: "[NAME]",
      summary: "Mark this point, for /rollback",
      run: async (name) => checkpoint(keeper.current(), name),
    },
    {
      name: "rollback",
      usage: "[NAME]",
      summary: "Return to a checkpoint",
      run: (name) => rollback(capabilities, name),
    },
  ];
}

/** A line that says where a session stopped. A person is shown the last exchange by their UI. */
export function recap(session: LoggedConversation, person: Person): string {
  const history = session.history();
  const prompt = history.findLast((message) => message.type === "user");
  const opening = `Resumed session ${session.id}, with ${plural(history.length, "message")}.`;
  return prompt === undefined || person.present ? opening : `${opening} Last prompt: ${oneLine(prompt.text)}`;
}

async function resume(keeper: Keeper, person: Person, typed: string): Promise<string | undefined> {
  if (typed !== "") {
    const before = keeper.current().id;
    await keeper.resume(typed);
    return keeper.current().id === before ? "That is the current session." : undefined;
  }
  const others = [...(await keeper.list())].filter(({ id }) => id !== keeper.current().id);
  if (others.length === 0) {
    return "This project has no other saved session.";
  }
  if (!person.present) {
    return `${formatListing(others)}\nChoose one with /resume ID.`;
  }
  const choices = others.map((session) => ({
    value: session.id,
    label: `${localTime(session.updated)}  ${describeSession(session)}`,
    hint: session.id,
  }));
  const id = await person.choose("Resume which session?", choices);
  return id === undefined ? undefined : resume(keeper, person, id);
}

async function fork(keeper: Keeper): Promise<string> {
  const origin = keeper.current();
  if (origin.history().length === 0) {
    throw new Failure("This session is empty, so there is nothing to fork.");
  }
  await keeper.fork();
  return `Now in session ${keeper.current().id}, a copy of ${origin.id}.`;
}

function checkpoint(session: LoggedConversation, typed: string): string {
  const taken = session.checkpoints();
  let number = 1;
  while (taken.includes(String(number))) {
    number += 1;
  }
  const name = typed || String(number);
  session.checkpoint(name);
  return `${taken.includes(name) ? "Moved" : "Made"} checkpoint ${name}. Return to it with /rollback ${name}`;
}

async function rollback(capabilities: SessionCapabilities, typed: string): Promise<string> {
  const session = capabilities.keeper.current();
  const name = typed || session.lastCheckpoint();
  if (name === undefined) {
    throw new Failure("There is no checkpoint to return to. Make one with /checkpoint.");
  }
  await capabilities.afterRollback(session.rollback(name));
  return `Rolled back to checkpoint ${name}, with ${plural(session.messages().length, "message")}.`;
}
