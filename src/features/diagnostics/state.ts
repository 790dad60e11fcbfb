import type { z } from "zod";
import { isJsonObject } from "../../core/json.ts";
import * as protocol from "./protocol.ts";

/** Of `window/showMessage`: errors and warnings are 1 and 2. */
const MILDEST_WARNING = 2;

interface Publication {
  version: number | undefined;
  diagnostics: protocol.Diagnostic[];
}

/** All that a server has said about itself and the files. */
export class ServerState {
  /** Undefined until it has started. */
  handshake: z.output<typeof protocol.initialized> | undefined;
  status: z.output<typeof protocol.serverStatus> | undefined;
  /** The last error or warning that it wanted the user to see. */
  lastWarning: string | undefined;
  /** Whether its publications say which version of a file they are about. */
  namesVersions = false;
  /** How many runs of `cargo check` have begun. */
  checksBegun = 0;
  /** When the last thing happened that may be followed by more. */
  lastActivity = 0;
  readonly publications = new Map<string, Publication>();
  /** The titles of the work under way. */
  readonly work = new Map<string | number, string>();
  readonly #registered = new Map<string, { method: string; registerOptions?: unknown }>();

  publish({ uri, version, diagnostics }: z.output<typeof protocol.published>): void {
    const path = protocol.pathOf(uri);
    const earlier = this.publications.get(path)?.version;
    // gopls writes 0 for a file that is not open. plank's versions start at 1.
    const named = version || undefined;
    this.namesVersions ||= named !== undefined;
    // What comes late about an older version, or about the closing of one, must not replace what is newer.
    if (this.checksOnSave || (named ?? 0) >= (earlier ?? 0)) {
      this.publications.set(path, { version: named, diagnostics });
      this.lastActivity = performance.now();
    }
  }

  progress({ token, value }: z.output<typeof protocol.progress>): void {
    if (value.kind === "begin") {
      this.work.set(token, value.title || "working");
      this.checksBegun += String(token).includes("flycheck") ? 1 : 0;
    } else if (value.kind === "end") {
      this.work.delete(token);
    }
    this.lastActivity = performance.now();
  }

  show({ type, message }: z.output<typeof protocol.shownMessage>): void {
    this.lastWarning = type <= MILDEST_WARNING ? message : this.lastWarning;
  }

  register({ registrations }: z.output<typeof protocol.registrations>): void {
    registrations.forEach((registration) => this.#registered.set(registration.id, registration));
  }

  unregister({ unregisterations }: z.output<typeof protocol.unregistrations>): void {
    unregisterations.forEach(({ id }) => this.#registered.delete(id));
  }

  /** rust-analyzer runs `cargo check` after a save, and publishes only what differs from the run before. */
  get checksOnSave(): boolean {
    return this.handshake?.serverInfo?.name === "rust-analyzer";
  }

  get isLoading(): boolean {
    return this.status === undefined ? this.checksOnSave : !this.status.quiescent;
  }

  get activity(): string | undefined {
    return this.work.values().next().value ?? (this.isLoading ? "loading the project" : undefined);
  }

  get hearsOfFileChanges(): boolean {
    return this.#optionsOf("workspace/didChangeWatchedFiles").length > 0;
  }

  get hearsOfSaves(): boolean {
    const sync = this.handshake?.capabilities.textDocumentSync;
    const declared = typeof sync === "number" ? sync > 0 : Boolean(sync?.save);
    return declared || this.#optionsOf("textDocument/didSave").length > 0;
  }

  /** The identifier of each source of diagnostics that can be asked. */
  get providers(): (string | undefined)[] {
    const declared = this.handshake?.capabilities.diagnosticProvider;
    const all: unknown[] = [...(declared ? [declared] : []), ...this.#optionsOf("textDocument/diagnostic")];
    const identifiers = all.map((options) =>
      isJsonObject(options) && typeof options.identifier === "string" ? options.identifier : undefined,
    );
    return [...new Set(identifiers)];
  }

  /** Why its results may be incomplete, if it has said so. */
  get warning(): string | undefined {
    const { health = "ok", message } = this.status ?? {};
    return health === "ok" ? this.lastWarning : (message ?? `its health is "${health}"`);
  }

  #optionsOf(wanted: string): unknown[] {
    const found = [...this.#registered.values()].filter(({ method }) => method === wanted);
    return found.map(({ registerOptions }) => registerOptions);
  }
}
