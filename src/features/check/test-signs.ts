// Tells test runs, test files and a check's own files by their conventional names.
import { basename, relative, resolve } from "node:path";
import { analyseCommand } from "../../safety/shell-analysis.ts";

const RUNNERS = /^(?:pytest|unittest|tox|jest|vitest|mocha|rspec|ctest|phpunit|bats)$/;
/** These run tests when given a target, a module or a program that says so. */
const LAUNCHERS =
  /^(?:make|just|cargo|go|swift|mvn|gradlew?|mix|dotnet|zig|rake|npm|pnpm|yarn|bunx?|deno|node|python[\d.]*|uv|poetry|bundle)$/;
const TEST_TARGET = /^(?:(?:--)?test(?::\S+)?|nextest)$/;
const LEADS_TO_TARGET = /^(?:-.*|run|exec|build)$/;

const TEST_FOLDER = /(?:^|\/)(?:tests?|specs?|__tests__|__snapshots__|testdata)\//i;
const TEST_NAME = /^(?:tests?|conftest)[._-]|[._-](?:tests?|spec)\.\w+$|[a-z](?:Tests?|Spec)\.\w+$/;

/** The files that say what a program's test target does. */
const DEFINITIONS: [program: RegExp, file: RegExp][] = [
  [/^make$/, /^(?:GNU)?makefile$|\.mk$/i],
  [/^just$/, /^justfile$/i],
  [/^(?:npm|pnpm|yarn|bun|npx|jest|vitest|mocha)$/, /^package\.json$|^(?:jest|vitest)\.config\.|^\.mocharc/],
  [/^(?:pytest|tox|uv|poetry|python[\d.]*)$/, /^(?:pytest\.ini|tox\.ini|pyproject\.toml|setup\.cfg)$/],
  [/^cargo$/, /^Cargo\.toml$/],
  [/^(?:mvn|gradlew?)$/, /^(?:pom\.xml|build\.gradle(?:\.kts)?)$/],
];

export function runsTests(command: string): boolean {
  return analyseCommand(command).programs.some(({ name, args }) => {
    const target = args.find(({ text }) => TEST_TARGET.test(text) || !LEADS_TO_TARGET.test(text))?.text ?? "";
    return RUNNERS.test(name) || (LAUNCHERS.test(name) && (TEST_TARGET.test(target) || RUNNERS.test(target)));
  });
}

export function isTestFile(path: string, cwd: string): boolean {
  return TEST_FOLDER.test(relative(cwd, path)) || TEST_NAME.test(basename(path));
}

/** Whether the file is a script that the command starts. */
export function startsScript(command: string, path: string, cwd: string): boolean {
  const interprets = /^(?:(?:ba|z|da)?sh|node|bun|deno|python[\d.]*|ruby|perl)$/;
  return analyseCommand(command).programs.some(
    ({ name, args: [first] }) =>
      name === basename(path) ||
      (interprets.test(name) && first !== undefined && resolve(cwd, first.text) === path),
  );
}

/** Whether the file is such a script, a build file that the command reads, or the project's settings. */
export function definesCheck(command: string, path: string, cwd: string): boolean {
  const reads = (program: string) =>
    DEFINITIONS.some(([reader, file]) => reader.test(program) && file.test(basename(path)));
  return (
    path.endsWith("/.plank/settings.json") ||
    startsScript(command, path, cwd) ||
    analyseCommand(command).programs.some(({ name }) => reads(name))
  );
}
