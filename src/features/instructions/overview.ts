import type { Dirent } from "node:fs";
import { join } from "node:path";
import { isJsonObject, parseJsonObject } from "../../core/json.ts";
import { estimateTokens, quoteName } from "../../core/text.ts";
import { peekText } from "../../platform/files/entry.ts";
import { listEntries } from "../../platform/paths.ts";

const MOST_LISTING_TOKENS = 120;
const LONGEST_NAME = 60;
const MOST_MANIFEST_BYTES = 1_000_000;

/** A file that shows how a project is tested, the command, and what the file must hold. */
const TEST_SIGNS: [file: string, command: string, holds?: RegExp][] = [
  ["Makefile", "make test", /^test\s*:(?!=)/m],
  ["justfile", "just test", /^test\b.*:(?!=)/m],
  ["Cargo.toml", "cargo test"],
  ["go.mod", "go test ./..."],
  ["pytest.ini", "pytest"],
  ["conftest.py", "pytest"],
  ["pyproject.toml", "pytest", /\bpytest\b/],
  ["Package.swift", "swift test"],
  ["pom.xml", "mvn test"],
  ["gradlew", "./gradlew test"],
  ["mix.exs", "mix test"],
  [".rspec", "bundle exec rspec"],
];
const PACKAGE_MANAGERS = Object.entries({
  "bun.lock": "bun",
  "bun.lockb": "bun",
  "pnpm-lock.yaml": "pnpm",
  "yarn.lock": "yarn",
});

/** The folder's top level and its test commands. The commands are plank's own words, never a file's. */
export function describeFolder(folder: string, mayRead: (path: string) => boolean): string[] {
  const entries = listEntries(folder);
  const listing = list(entries, (name) => mayRead(join(folder, name)));
  const commands = findTestCommands(folder, mayRead, entries);
  return [
    ...(listing === "" ? [] : [`Top level at the start: ${listing}`]),
    ...(commands.length === 0 ? [] : [`Tests, going by the build files: ${commands.join(", ")}`]),
  ];
}

/** Folders first, since they say most about the layout. */
function list(entries: Dirent[], mayShow: (name: string) => boolean): string {
  const visible = entries
    .filter(({ name }) => !name.startsWith("."))
    .sort((a, b) => Number(b.isDirectory()) - Number(a.isDirectory()) || (a.name < b.name ? -1 : 1));
  const shown: string[] = [];
  for (const entry of visible) {
    if (estimateTokens(shown.join(" ")) > MOST_LISTING_TOKENS) {
      break;
    }
    if (entry.name.length <= LONGEST_NAME && mayShow(entry.name)) {
      shown.push(quoteName(entry.isDirectory() ? `${entry.name}/` : entry.name));
    }
  }
  const rest = visible.length - shown.length;
  return [...shown, ...(rest > 0 ? [`(${rest} more)`] : [])].join(" ");
}

export function findTestCommands(
  folder: string,
  mayRead: (path: string) => boolean,
  entries = listEntries(folder),
): string[] {
  const names = new Set(entries.map(({ name }) => name));
  const read = (name: string) => peekText(folder, name, mayRead, MOST_MANIFEST_BYTES) ?? "";
  const found = TEST_SIGNS.filter(([file, , holds]) => names.has(file) && (holds?.test(read(file)) ?? true));
  const commands = found.map(([, command]) =>
    command === "pytest" && names.has("uv.lock") ? "uv run pytest" : command,
  );
  if (names.has("package.json") && hasTestScript(read("package.json"))) {
    commands.push(`${PACKAGE_MANAGERS.find(([lock]) => names.has(lock))?.[1] ?? "npm"} run test`);
  }
  return [...new Set(commands)];
}

/** `npm init` writes a script that only fails. */
function hasTestScript(manifest: string): boolean {
  const scripts = parseJsonObject(manifest)?.scripts;
  const script = isJsonObject(scripts) ? scripts.test : undefined;
  return typeof script === "string" && !script.includes("no test specified");
}
