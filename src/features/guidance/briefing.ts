import { basename, relative, resolve } from "node:path";
import type { Host } from "../../agent/host.ts";
import type { Message } from "../../core/conversation.ts";
import type { Definition } from "../../core/syntax.ts";
import { fenced } from "../../core/text.ts";
import type { Turn } from "../../core/turn.ts";
import { peekText } from "../../platform/files/entry.ts";
import { outlinerFor } from "../../platform/syntax/outliner.ts";
import { startsScript } from "../check/test-signs.ts";
import { attachmentHeading, readQuietly } from "../files/attachments.ts";
import { ripgrep } from "../files/search/ripgrep.ts";
import { filesByName, filesByStem, identifiersIn } from "./prompt.ts";

/** More than this is a guess, and costs more prefill than the calls that it saves. */
const MOST_FILES = 3;
const MOST_CHARACTERS = 6000;
const MOST_CHARACTERS_PER_WINDOW_TOKEN = 0.4;
const MOST_LISTED = 20;
const LONGEST_PROMPT = 2000;
/** A prompt with nothing like a path in it need not wait for a walk of the tree. */
const LIKE_A_PATH = /[./][\p{L}\p{N}]/u;
/** It is attached already, or just the lines that the user wants of it. */
const MENTION = /(?<!\w)@(?:"[^"]*"|\S+)/g;

/** With a file before it, a very small model takes most questions for orders unless it is made to think about that. */
const ORDER_OR_QUESTION =
  "If the next message asks for a change, make it with a tool call. If it is a question, answer it.";

/**
 * Shows the files that a prompt names, which saves a call for each. With `guesses`, for a model that would sooner make a file
 * up than look, also those that it only alludes to. Returns their paths.
 */
export async function brief(host: Host, typed: string, guesses: boolean, turn: Turn): Promise<string[]> {
  const opening = typed.slice(0, LONGEST_PROMPT);
  const prompt = guesses ? opening : opening.replaceAll(MENTION, "");
  const messages = turn.conversation.messages();
  const files = guesses || LIKE_A_PATH.test(prompt) ? await findFiles(host, turn) : [];
  const named = filesByName(prompt, files);
  const meant = guesses ? await filesMeant(host, prompt, named, files, turn) : named;
  const unseen = meant.filter((path) => !messages.some((message) => shows(message, path)));
  const unshown = meant.length > MOST_FILES ? unseen : await showWhatFits(host, unseen, turn);
  if (guesses) {
    list("Files that the request may mean", unshown, turn);
    if (meant.length > 0) {
      turn.conversation.append({ type: "note", text: ORDER_OR_QUESTION });
    }
    const isFirstPrompt = !messages.some(({ type }) => type === "user");
    if (meant.length === 0 && isFirstPrompt && files.length <= MOST_LISTED) {
      list("Files in the project", files, turn);
    }
  }
  return meant;
}

/** A very small model edits whatever it is shown, so in place of the check's script it gets what that script tests. */
async function filesMeant(host: Host, prompt: string, named: string[], files: string[], turn: Turn) {
  const isOther = (path: string) => !isCheckScript(host, path, turn);
  // A file's name is no identifier, though it may look like one.
  const rest = named.reduce((text, path) => text.replaceAll(basename(path), ""), prompt);
  const found = named.some(isOther) ? named : [...named, ...(await filesAlludedTo(host, rest, files, turn))];
  if (found.some(isOther)) {
    return found.filter(isOther);
  }
  const script = found.map((path) => peek(host, path, turn)?.slice(0, MOST_CHARACTERS)).join("\n");
  const tested = [...filesByName(script, files), ...filesByStem(script.replaceAll(/[./]/g, " "), files)];
  return [...new Set(tested.some(isOther) ? tested.filter(isOther) : found)];
}

export function isCheckScript({ settings }: Host, path: string, { cwd }: Turn): boolean {
  const check = settings["check.command"];
  return check !== undefined && startsScript(check, resolve(cwd, path), cwd);
}

/** The surest sign that gives anything decides. */
async function filesAlludedTo(host: Host, prompt: string, files: string[], turn: Turn): Promise<string[]> {
  const identifiers = identifiersIn(prompt);
  const holders = identifiers.length === 0 ? [] : await findFiles(host, turn, identifiers);
  if (holders.length === 0 || holders.length > MOST_LISTED) {
    return filesByStem(prompt, files);
  }
  const definers = await definersOf(host, identifiers, holders, turn);
  return definers.length > 0 ? definers : holders;
}

async function definersOf(host: Host, names: string[], paths: string[], turn: Turn): Promise<string[]> {
  const defines = ({ name, children }: Definition): boolean => names.includes(name) || children.some(defines);
  const outline = outlinerFor(host);
  const outlines = await Promise.all(paths.map((path) => outline(path, peek(host, path, turn) ?? "")));
  return paths.filter((_, index) => outlines[index]?.some(defines));
}

/** Returns the paths that were left out. */
async function showWhatFits(host: Host, paths: string[], turn: Turn): Promise<string[]> {
  let room = Math.min(MOST_CHARACTERS, turn.contextWindow * MOST_CHARACTERS_PER_WINDOW_TOKEN);
  const unshown: string[] = [];
  const notes: string[] = [];
  for (const path of paths) {
    const size = peek(host, path, turn)?.length ?? Infinity;
    const text = size < room ? await readWhole(host, path, turn) : undefined;
    if (text === undefined) {
      unshown.push(path);
    } else {
      room -= size;
      notes.push(`${contentsHeading(path)}\n${fenced(`${text}\n`)}`);
    }
  }
  // A small model acts on the file that it saw last, and people name first the one that they mean.
  notes.toReversed().forEach((text) => turn.conversation.append({ type: "note", text }));
  return unshown;
}

function contentsHeading(path: string): string {
  return `The contents of ${path}:`;
}

function shows(message: Message, path: string): boolean {
  if (message.type === "assistant") {
    return message.calls.some((call) => call.arguments.includes(JSON.stringify(path)));
  }
  const headings = [contentsHeading(path), attachmentHeading(path)];
  return message.type === "note" && headings.some((heading) => message.text.startsWith(heading));
}

function list(heading: string, paths: string[], { conversation }: Turn): void {
  if (paths.length > 0) {
    conversation.append({ type: "note", text: `${heading}: ${paths.slice(0, MOST_LISTED).join(", ")}` });
  }
}

/** A prompt waits for the walk, so a huge tree is walked only in part. */
const WALK_MILLISECONDS = 500;
const MOST_WALKED_FILES = 20_000;
/** A prompt also waits while up to twenty files are parsed. */
const MOST_PEEKED_BYTES = 500_000;

/** The files under the turn's folder, relative to it. With `words`, the readable ones that hold any of them. */
export async function findFiles(host: Host, { cwd, signal }: Turn, words?: string[]): Promise<string[]> {
  const patterns = words?.map((word) => `--regexp=${word}`);
  const found: string[] = [];
  await ripgrep({
    home: host.home,
    root: { path: cwd, isFolder: true },
    flags: patterns ? ["--files-with-matches", "--word-regexp", "--fixed-strings", ...patterns] : ["--files"],
    take: ([, path = ""]) => found.push(path) < MOST_WALKED_FILES,
    signal: AbortSignal.any([signal, AbortSignal.timeout(WALK_MILLISECONDS)]),
  }).catch(() => undefined);
  // Which files hold a word says something of their content.
  const shown = words === undefined ? found : found.filter((path) => host.mayRead(path));
  return shown
    .map((path) => relative(cwd, path))
    .filter((path) => !/\p{Cc}/u.test(path))
    .sort();
}

/** The text of a file that the model may read, for plank's own use. Undefined for a large one. */
export function peek(
  host: Host,
  path: string,
  { cwd }: Turn,
  mostBytes = MOST_PEEKED_BYTES,
): string | undefined {
  return peekText(cwd, path, (real) => host.mayRead(real), mostBytes);
}

/** Reads a file for the model, through the gate. Undefined unless all of it was shown, and no hook had a remark. */
async function readWhole(host: Host, path: string, turn: Turn): Promise<string | undefined> {
  const { text, page } = (await readQuietly(host, path, turn, turn.emit)) ?? {};
  // A small model copies line numbers into its edits.
  return text === page?.text ? page?.content : undefined;
}
