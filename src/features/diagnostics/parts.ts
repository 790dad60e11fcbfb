import type { LanguageServerEntries } from "../../core/language-server.ts";

export interface DiagnosticsParts {
  home: string;
  projectRoot: string;
  entries: LanguageServerEntries;
  /** Those in the project's settings that were ignored for want of trust. */
  ignoredEntries(): LanguageServerEntries;
  settleTimeoutMs(): number;
  /** The main agent's working folder. */
  folder(): string;
  trust(request: { path: string; content: string; effects: string[] }): Promise<boolean>;
  /** Throws a `Failure` if the server may not run for want of a sandbox. */
  confine(argv: string[], checkout: string, scratch: string): string[];
}
