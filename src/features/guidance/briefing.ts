import type { Message } from "../../core/conversation.ts";
import type { Definition, Outliner } from "../../core/syntax.ts";
import type { Turn } from "../../core/turn.ts";
import { type Intent, filesByName, filesByStem, identifiersIn } from "./prompt.ts";

/** More than this is a guess, and costs more prefill than the calls that it saves. */
const MOST_FILES = 3;
const MOST_CHARACTERS = 6000;
const MOST_CHARACTERS_PER_WINDOW_TOKEN = 0.4;
const MOST_LISTED = 20;
const LONGEST_PROMPT = 2000;
/** Such a request is about more than a name's definition. */
const ABOUT_USES = /\b(?:rename|everywhere|use[sd]|usages?|call(?:s|ed|ers?)|references?|imports?)\b/i;

export interface Errand {
  prompt: string;
  intent: Intent;
  /** The files that the prompt is about. */
  subjects: string[];
}

export interface Library {
  /** The files under the turn's folder, relative to it. With `words`, the readable ones that hold any of them. */
  files(turn: Turn, words?: string[]): Promise<string[]>;
  /** The text of a file that the model may read, for plank's own use. Undefined for a large one, unless `mostBytes` allows it. */
  peek(path: string, turn: Turn, mostBytes?: number): string | undefined;
  /** Reads a file for the model, through the gate. Undefined unless all of it was shown. */
  read(path: string, turn: Turn): Promise<string | undefined>;
  outline: Outliner;
}

/** Shows the files that a prompt is about, since a small model would sooner guess than look. Returns their paths. */
export async function brief(
  library: Library,
  prompt: string,
  needsFiles: boolean,
  turn: Turn,
): Promise<string[]> {
  const messages = turn.conversation.messages();
  const files = await library.files(turn);
  const meant = await filesMeant(library, prompt.slice(0, LONGEST_PROMPT), files, turn);
  const unseen = meant.filter((path) => !messages.some((message) => shows(message, path)));
  const unshown = meant.length > MOST_FILES ? unseen : await showWhatFits(library, unseen, turn);
  list("Files that the request may mean", unshown, turn);
  const isFirstPrompt = !messages.some(({ type }) => type === "user");
  if (meant.length === 0 && needsFiles && isFirstPrompt && files.length <= MOST_LISTED) {
    list("Files in the project", files, turn);
  }
  return meant;
}

/** The surest sign that gives anything decides. */
async function filesMeant(library: Library, prompt: string, files: string[], turn: Turn): Promise<string[]> {
  const named = filesByName(prompt, files);
  if (named.length > 0) {
    return named;
  }
  const identifiers = identifiersIn(prompt);
  const holders = identifiers.length === 0 ? [] : await library.files(turn, identifiers);
  if (holders.length === 0 || holders.length > MOST_LISTED) {
    return filesByStem(prompt, files);
  }
  const definers = ABOUT_USES.test(prompt) ? [] : await definersOf(library, identifiers, holders, turn);
  return definers.length > 0 ? definers : holders;
}

async function definersOf(library: Library, names: string[], paths: string[], turn: Turn): Promise<string[]> {
  const defines = ({ name, children }: Definition): boolean => names.includes(name) || children.some(defines);
  const outlines = await Promise.all(
    paths.map((path) => library.outline(path, library.peek(path, turn) ?? "")),
  );
  return paths.filter((_, index) => outlines[index]?.some(defines));
}

/** Returns the paths that were left out. */
async function showWhatFits(library: Library, paths: string[], turn: Turn): Promise<string[]> {
  let room = Math.min(MOST_CHARACTERS, turn.contextWindow * MOST_CHARACTERS_PER_WINDOW_TOKEN);
  const unshown: string[] = [];
  for (const path of paths) {
    const size = library.peek(path, turn)?.length ?? Infinity;
    const text = size < room ? await library.read(path, turn) : undefined;
    if (text === undefined) {
      unshown.push(path);
    } else {
      room -= size;
      turn.conversation.append({ type: "note", text: `The contents of ${path}:\n${fenced(text)}` });
    }
  }
  return unshown;
}

function shows(message: Message, path: string): boolean {
  if (message.type === "assistant") {
    return message.calls.some((call) => call.arguments.includes(JSON.stringify(path)));
  }
  const headings = [`The contents of ${path}:`, `The user attached ${path}:`];
  return message.type === "note" && headings.some((heading) => message.text.startsWith(heading));
}

/** The fence is longer than any in the text, which so cannot close it. */
function fenced(text: string): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}\n${text}\n${fence}`;
}

function list(heading: string, paths: string[], { conversation }: Turn): void {
  if (paths.length > 0) {
    conversation.append({ type: "note", text: `${heading}: ${paths.slice(0, MOST_LISTED).join(", ")}` });
  }
}
