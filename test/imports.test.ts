import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { dirname, join, normalize } from "node:path";

const source = join(import.meta.dir, "../src");

const BASE = ["core", "platform", "config"];
const BELOW_FEATURES = [...BASE, "session", "safety", "engine", "agent"];

const LAYERS = {
  core: [],
  platform: ["core"],
  config: ["core", "platform"],
  session: ["core", "platform"],
  safety: BASE,
  engine: BASE,
  agent: BELOW_FEATURES,
  ui: BASE,
};

/** The other features that each one imports. It may name only those above it, so there is no cycle. */
const FEATURES = {
  undo: [],
  documents: [],
  files: ["undo", "documents"],
  "syntax-errors": [],
  shell: [],
  web: ["documents"],
  instructions: [],
  check: ["undo", "shell", "instructions"],
  guidance: ["check", "files", "syntax-errors"],
  models: [],
  sessions: ["undo", "models"],
  "code-search": ["files"],
  diagnostics: [],
  memory: [],
  mcp: ["documents"],
  skills: ["files"],
  hooks: ["undo", "files", "shell"],
  worktrees: ["shell"],
  planning: ["worktrees"],
  subagents: ["files", "models", "hooks", "worktrees", "planning"],
  doctor: ["files", "shell", "models", "diagnostics"],
  eval: ["models", "doctor"],
};

const layerOf = (path) => path.split("/")[path.startsWith("features/") ? 1 : 0];

const imports = [...new Bun.Glob("*/**/*.ts").scanSync(source)]
  .filter((file) => !file.startsWith("app/"))
  .flatMap((file) =>
    [...readFileSync(join(source, file), "utf8").matchAll(/(?:from |import\(|import )"(\.[^"]+\.ts)"/g)].map(
      ([, specifier]) => ({ file, target: normalize(join(dirname(file), specifier)) }),
    ),
  );

test("imports point only the way that docs/architecture.md says", () => {
  const violations = imports.filter(({ file, target }) => {
    const layer = layerOf(file);
    const permitted = LAYERS[layer] ?? [...BELOW_FEATURES, ...FEATURES[layer]];
    return layerOf(target) !== layer && !permitted.includes(layerOf(target));
  });
  expect(imports.length).toBeGreaterThan(500);
  expect(violations.map(({ file, target }) => `${file} imports ${target}`)).toEqual([]);
});

test("the features' declared imports form no cycle", () => {
  const names = Object.keys(FEATURES);
  const later = names.flatMap((name, index) =>
    FEATURES[name].filter((other) => names.indexOf(other) >= index),
  );
  expect(later).toEqual([]);
});

// Tests are not type-checked, and `make test` loads neither the benchmarks nor the evaluation.
test("every import in the benchmarks, the evaluation and the build scripts exists", async () => {
  const files = new Bun.Glob("{test,native}/**/*.ts").scanSync({
    cwd: join(import.meta.dir, ".."),
    absolute: true,
  });
  const entrypoints = [...files].filter((path) => !path.endsWith(".test.ts"));
  const options = { entrypoints, target: "bun", packages: "external", splitting: true, throw: false };
  expect((await Bun.build(options)).logs.map(({ message }) => message)).toEqual([]);
});
