/** An entry of `lsp.servers`. Under the name of a ready server, it replaces only the fields that it has. */
export interface LanguageServerEntry {
  command?: string;
  args?: string[];
  /** Each starts with a dot, and is in lower case. */
  extensions?: string[];
  languageId?: string;
  rootFiles?: string[];
  env?: Record<string, string>;
  initializationOptions?: Record<string, unknown>;
  settings?: Record<string, unknown>;
  /** False for a server whose pushed diagnostics are better than those that it gives when asked. */
  pull?: boolean;
}

/** `false` turns a server off. */
export type LanguageServerEntries = Record<string, LanguageServerEntry | false>;
