import { extname } from "node:path";
import type { ServerEntries, ServerEntry } from "./settings.ts";

export interface Definition extends ServerEntry {
  name: string;
  command: string;
  extensions: string[];
  /** It builds or loads the project's own code, wherever the server itself is installed. */
  runsProjectCode?: boolean;
  /** It is known to push all that it finds in one go, which the protocol gives it no way to say. */
  pushesOnce?: boolean;
  /** Paths from its root for which it gives an empty list without looking. */
  skips?: RegExp;
}

const SCRIPTS = [".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs"];

/** The first that is installed serves a file. */
const READY: Definition[] = [
  { name: "tsc", command: "tsc", args: ["--lsp", "--stdio"], extensions: SCRIPTS },
  {
    name: "typescript-language-server",
    command: "typescript-language-server",
    args: ["--stdio"],
    extensions: SCRIPTS,
    rootFiles: ["package.json"],
    // The second server, for syntax alone, would answer while the project loads. The first option stops downloads.
    initializationOptions: {
      disableAutomaticTypingAcquisition: true,
      tsserver: { useSyntaxServer: "never" },
    },
    runsProjectCode: true,
  },
  {
    name: "pyright",
    command: "pyright-langserver",
    args: ["--stdio"],
    extensions: [".py", ".pyi"],
    rootFiles: ["pyrightconfig.json", "pyproject.toml"],
  },
  {
    name: "rust-analyzer",
    command: "rust-analyzer",
    extensions: [".rs"],
    rootFiles: ["Cargo.toml", "rust-project.json"],
    initializationOptions: { cachePriming: { enable: false } },
    runsProjectCode: true,
  },
  {
    name: "gopls",
    command: "gopls",
    extensions: [".go"],
    rootFiles: ["go.work", "go.mod"],
    // Otherwise its analyzers report a second after its compiler does.
    initializationOptions: { diagnosticsDelay: "0s" },
    pushesOnce: true,
    skips: /(^|\/)(testdata|[_.][^/]*)\//,
  },
  {
    name: "clangd",
    command: "clangd",
    // The index would be written into the project.
    args: ["--background-index=false", "--log=error"],
    extensions: [".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".hxx", ".m", ".mm"],
    pushesOnce: true,
  },
];

/** The protocol's names for languages, where they are not the extension itself. */
const LANGUAGES = {
  typescript: "ts mts cts",
  typescriptreact: "tsx",
  javascript: "js mjs cjs",
  javascriptreact: "jsx",
  python: "py pyi",
  rust: "rs",
  cpp: "h cc cxx hh hpp hxx",
  "objective-c": "m",
  "objective-cpp": "mm",
  csharp: "cs",
  ruby: "rb",
  shellscript: "sh bash",
  markdown: "md",
  yaml: "yml",
};

/** The servers that the settings name, and then the other ready ones. */
export function defineServers(entries: ServerEntries): { servers: Definition[]; problems: string[] } {
  const servers: Definition[] = [];
  const problems: string[] = [];
  for (const [name, entry] of Object.entries(entries)) {
    if (entry === false) {
      continue;
    }
    const { command, extensions, ...rest } = { ...READY.find((ready) => ready.name === name), ...entry };
    if (command === undefined || extensions === undefined) {
      const names = READY.map((ready) => ready.name).join(", ");
      problems.push(
        `lsp.servers: ${name} is ignored. It needs "command" and "extensions", or to be one of ${names}.`,
      );
    } else {
      servers.push({ ...rest, name, command, extensions });
    }
  }
  return { servers: [...servers, ...READY.filter(({ name }) => !Object.hasOwn(entries, name))], problems };
}

export function serves({ extensions }: Definition, path: string): boolean {
  return extensions.some((extension) => path.toLowerCase().endsWith(extension));
}

export function languageOf({ languageId }: Definition, path: string): string {
  const extension = extname(path).slice(1).toLowerCase();
  const known = Object.entries(LANGUAGES).find(([, extensions]) => extensions.split(" ").includes(extension));
  return languageId ?? known?.[0] ?? extension;
}
