import { basename } from "node:path";
import { ResponseError } from "vscode-jsonrpc/node";
import { z } from "zod";
import { Failure, describeError } from "../../core/failure.ts";
import { isJsonObject } from "../../core/json.ts";
import { waitFor } from "../../core/waiting.ts";
import type { Client } from "./client.ts";
import { type Definition, languageOf, serves } from "./definitions.ts";
import {
  ASK_AGAIN_CODES,
  type Diagnostic,
  type FileChange,
  SEVERITY,
  fullReport,
  uriOf,
} from "./protocol.ts";
import { type Snapshot, changesBetween } from "./snapshot.ts";

/** Servers publish in stages, so a publication counts once nothing has followed it for this long. */
const QUIET_MS = 300;
const LOOK_EVERY_MS = 15;
const ASK_AGAIN_AFTER_MS = 60;
const CONFIGURATION = /\.(json|toml|ya?ml|mod|work|cfg|ini)$|^(\.clangd|compile_flags\.txt)$/;

/**
 * typescript-language-server publishes syntax errors ahead of type errors, with no sign that more will follow.
 * This command passes a question to the tsserver behind it.
 */
const TSSERVER_COMMAND = "typescript.tsserverRequest";
const TSSERVER_QUESTIONS = ["syntacticDiagnosticsSync", "semanticDiagnosticsSync"];

const tsserverReport = z.object({
  body: z.array(
    z.object({
      start: z.object({ line: z.number(), offset: z.number() }),
      text: z.string(),
      code: z.number().optional(),
      category: z.string(),
    }),
  ),
});

export interface Source {
  path: string;
  text: string;
}

interface OpenDocument extends Source {
  version: number;
  /** How many checks had begun when it was saved. */
  checksBefore: number;
  answered: boolean;
  /** It has once been called clean by a server that was at work. */
  askedAgain?: boolean;
  /** A question outlasts the call that asked it, or a slow server would begin again at every call. */
  question?: Promise<Diagnostic[] | undefined>;
  closing: AbortController;
}

/**
 * Keeps one run of a server in step with the disk. Only the file in question is open, so the disk is the truth
 * for every other, and after any change it is opened anew, which every server answers with a fresh analysis.
 */
export class Session {
  readonly client: Client;
  readonly #definition: Definition;
  /** The files as the server knows them. */
  #known: Snapshot;
  #open: OpenDocument | undefined;
  #versions = 0;

  constructor(definition: Definition, client: Client, known: Snapshot) {
    this.#definition = definition;
    this.client = client;
    this.#known = known;
  }

  /** Whether only a new run of the server can be relied on to see the files as they are now. */
  isOutdated(source: Source, now: Snapshot): boolean {
    const { state } = this.client;
    const changes = changesBetween(this.#known, now);
    const othersChanged = changes.keys().some((path) => path !== source.path && this.#matters(path));
    // Its answer to an earlier question is still to come, and could not be told from the answer to this one.
    const isAmbiguous =
      this.#open?.answered === false &&
      changes.size > 0 &&
      !state.namesVersions &&
      !this.#isAsked &&
      !state.checksOnSave;
    return (
      now.packages !== this.#known.packages || (othersChanged && !state.hearsOfFileChanges) || isAmbiguous
    );
  }

  /** Whether nothing that the last answer rests on has changed since the question. */
  isCurrent(now: Snapshot): boolean {
    const changed = changesBetween(this.#known, now).keys();
    return now.packages === this.#known.packages && !changed.some((path) => this.#matters(path));
  }

  /** Waits until the server has finished with the file. It throws on an abort, or if the server fails. */
  async diagnose(source: Source, now: Snapshot, signal: AbortSignal): Promise<Diagnostic[]> {
    const { state } = this.client;
    await this.#until(() => state.handshake !== undefined && !state.isLoading, signal);
    const changes = changesBetween(this.#known, now);
    let open = this.#open;
    if (open === undefined || open.path !== source.path || open.text !== source.text || changes.size > 0) {
      await this.#close(signal);
      open = this.#reopen(source, changes);
      this.#known = now;
    }
    for (;;) {
      const diagnostics = await this.#collect(open, signal);
      if (diagnostics !== undefined) {
        open.answered = true;
        return diagnostics;
      }
      await Bun.sleep(ASK_AGAIN_AFTER_MS);
    }
  }

  /** Whether its answers are known to be whole. Quiet alone does not show that, since it may be at work. */
  get isConclusive(): boolean {
    return this.#isAsked || this.client.state.checksOnSave || this.#definition.pushesOnce === true;
  }

  get #isAsked(): boolean {
    const { providers, handshake } = this.client.state;
    const commands = handshake?.capabilities.executeCommandProvider?.commands ?? [];
    return this.#definition.pull !== false && (providers.length > 0 || commands.includes(TSSERVER_COMMAND));
  }

  #matters(path: string): boolean {
    return serves(this.#definition, path) || CONFIGURATION.test(basename(path));
  }

  async #close(signal: AbortSignal): Promise<void> {
    const { state } = this.client;
    if (this.#open !== undefined) {
      this.#open.closing.abort();
      this.client.notify("textDocument/didClose", { textDocument: { uri: uriOf(this.#open.path) } });
      this.#open = undefined;
    }
    if (this.#versions === 0 || (!state.checksOnSave && (this.#isAsked || state.namesVersions))) {
      return;
    }
    // A server clears a closed file with an empty list, which must arrive before the file is opened again.
    // The protocol has it refuse an unknown request, and that shows how far it has read.
    const deadline = AbortSignal.any([signal, AbortSignal.timeout(QUIET_MS * 3)]);
    await this.client.request("$/plank/ping", {}, deadline).catch(describeError);
    state.lastActivity = performance.now();
    await this.#until(() => state.checksOnSave || this.#isQuiet, signal);
  }

  #reopen(source: Source, changes: Map<string, FileChange>): OpenDocument {
    const { client } = this;
    const { path, text } = source;
    const uri = uriOf(path);
    if (changes.size > 0) {
      const events = [...changes].map(([changed, type]) => ({ uri: uriOf(changed), type }));
      client.notify("workspace/didChangeWatchedFiles", { changes: events });
    }
    // A server says only once that it cannot load the project, so that stands until the project is set up anew.
    if (changes.keys().some((changed) => CONFIGURATION.test(basename(changed)))) {
      client.state.lastWarning = undefined;
    }
    if (!client.state.checksOnSave) {
      client.state.publications.delete(path);
    }
    this.#versions += 1;
    const version = this.#versions;
    const languageId = languageOf(this.#definition, path);
    client.notify("textDocument/didOpen", { textDocument: { uri, languageId, version, text } });
    if (client.state.hearsOfSaves) {
      client.notify("textDocument/didSave", { textDocument: { uri }, text });
    }
    if (this.#awaitsCheck) {
      // A save checks only the crates that hold the file, and none if the server has yet to see it.
      client.notify("rust-analyzer/runFlycheck", { textDocument: null });
    }
    const checksBefore = client.state.checksBegun;
    this.#open = { ...source, version, checksBefore, answered: false, closing: new AbortController() };
    return this.#open;
  }

  get #awaitsCheck(): boolean {
    const { checksOnSave, status } = this.client.state;
    // With no workspace there is nothing to check, and the status says so.
    return (
      checksOnSave &&
      status?.health !== "error" &&
      this.#definition.initializationOptions?.checkOnSave !== false
    );
  }

  /** Undefined if it must be tried again. */
  async #collect(open: OpenDocument, signal: AbortSignal): Promise<Diagnostic[] | undefined> {
    const { state } = this.client;
    await this.#until(() => state.activity === undefined && this.#isReady(open), signal);
    if (!this.#isAsked) {
      return this.#pushed(open) ?? [];
    }
    const question = (open.question ??= pull(this.client, open.path, open.closing.signal));
    await waitFor(Promise.allSettled([question]), undefined, signal);
    signal.throwIfAborted();
    open.question = undefined;
    const pulled = await question;
    // Only once, since some servers show progress for each question.
    if (pulled?.length === 0 && state.activity !== undefined && !open.askedAgain) {
      open.askedAgain = true;
      return undefined;
    }
    const pushed = state.checksOnSave || state.namesVersions ? this.#pushed(open) : undefined;
    return pulled === undefined || state.isLoading ? undefined : [...(pushed ?? []), ...pulled];
  }

  #isReady(open: OpenDocument): boolean {
    const { checksOnSave, checksBegun } = this.client.state;
    if (checksOnSave) {
      return this.#isQuiet && (!this.#awaitsCheck || checksBegun > open.checksBefore);
    }
    return this.#isAsked || (this.#isQuiet && this.#pushed(open) !== undefined);
  }

  #pushed({ path, version }: OpenDocument): Diagnostic[] | undefined {
    const { publications, checksOnSave, namesVersions } = this.client.state;
    const publication = publications.get(path);
    return checksOnSave || !namesVersions || publication?.version === version
      ? publication?.diagnostics
      : undefined;
  }

  get #isQuiet(): boolean {
    return performance.now() - this.client.state.lastActivity >= QUIET_MS;
  }

  async #until(condition: () => boolean, signal: AbortSignal): Promise<void> {
    for (;;) {
      signal.throwIfAborted();
      if (this.client.ending !== undefined) {
        throw new Error(this.client.ending);
      }
      if (condition()) {
        return;
      }
      await Bun.sleep(LOOK_EVERY_MS);
    }
  }
}

/** Undefined if the server wants to be asked again. */
async function pull(client: Client, path: string, signal: AbortSignal): Promise<Diagnostic[] | undefined> {
  const { providers } = client.state;
  const questions =
    providers.length > 0
      ? providers.map((identifier) => askProvider(client, uriOf(path), identifier, signal))
      : TSSERVER_QUESTIONS.map((question) => askTsserver(client, uriOf(path), question, signal));
  try {
    return (await Promise.all(questions)).flat();
  } catch (error) {
    if (wantsAnotherTry(error)) {
      return undefined;
    }
    throw error instanceof z.ZodError ? new Failure("its answer is not a valid report") : error;
  }
}

function wantsAnotherTry(error: unknown): boolean {
  if (!(error instanceof ResponseError) || !ASK_AGAIN_CODES.includes(error.code)) {
    return false;
  }
  const data: unknown = error.data;
  return !isJsonObject(data) || data.retriggerRequest !== false;
}

async function askProvider(client: Client, uri: string, identifier: string | undefined, signal: AbortSignal) {
  const answer = await client.request(
    "textDocument/diagnostic",
    { textDocument: { uri }, identifier },
    signal,
  );
  return fullReport.parse(answer).items;
}

async function askTsserver(client: Client, file: string, question: string, signal: AbortSignal) {
  const command = { command: TSSERVER_COMMAND, arguments: [question, { file }] };
  const answer = await client.request("workspace/executeCommand", command, signal);
  return tsserverReport.parse(answer).body.map(({ start, text, code, category }): Diagnostic => ({
    range: { start: { line: start.line - 1, character: start.offset - 1 } },
    severity: category === "error" ? SEVERITY.error : SEVERITY.warning,
    code,
    message: text,
  }));
}
