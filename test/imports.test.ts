import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { dirname, join, normalize } from "node:path";

const source = join(import.meta.dir, "../src");

const allowed = {
  core: [],
  os: ["core"],
  config: ["core", "os"],
  session: ["core", "os"],
  policy: ["core"],
  "engine/local": ["core", "os"],
  "engine/hosted": ["core"],
  agent: ["core", "session", "policy"],
  tools: ["core", "os"],
  features: ["core", "os"],
  ui: ["core"],
};

/** Each engine and each feature is a layer of its own. */
function layerOf(path) {
  const parts = path.split("/");
  return parts.slice(0, ["engine", "features"].includes(parts[0]) ? 2 : 1).join("/");
}

test("imports point only the way that docs/architecture.md says", () => {
  const files = [...new Bun.Glob("*/**/*.ts").scanSync(source)].filter((path) => !path.startsWith("app/"));
  const violations = files.flatMap((file) => {
    const layer = layerOf(file);
    const permitted = [layer, ...allowed[layer.replace(/^features\/.*/, "features")]];
    const imports = readFileSync(join(source, file), "utf8").matchAll(/(?:from |import\()"(\.[^"]+)"/g);
    return [...imports]
      .map(([, specifier]) => normalize(join(dirname(file), specifier)))
      .filter((target) => !permitted.includes(layerOf(target)))
      .map((target) => `${file} imports ${target}`);
  });
  expect(files.length).toBeGreaterThan(20);
  expect(violations).toEqual([]);
});
