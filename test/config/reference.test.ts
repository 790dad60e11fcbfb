import { expect, test } from "bun:test";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describeSetting, settingKeys } from "../../src/config/schema.ts";

const page = join(import.meta.dir, "../../docs/settings.md");
const TABLE = /(?<=<!-- Generated .* -->\n)[^]*/;
const PROJECT_RULES = { any: "", trusted: "Trusted", never: "Never" };

function rowOf(key) {
  const { default: fallback, expected, description, project, live } = describeSetting(key);
  const shown = fallback === undefined ? "" : `\`${JSON.stringify(fallback)}\``;
  const rule = typeof project === "string" ? PROJECT_RULES[project] : "Stricter";
  const meaning = expected.startsWith("one of") ? `${description} Takes ${expected}.` : description;
  return [`\`${key}\`${live ? "" : "*"}`, shown, meaning, rule].map((cell) => cell.replaceAll("|", "\\|"));
}

test("the reference lists the schema; UPDATE_GOLDEN=1 rewrites it", () => {
  const rows = [
    ["Key", "Default", "Meaning", "Project"],
    Array(4).fill("---"),
    ...settingKeys.toSorted().map(rowOf),
  ];
  const table = `\n${rows.map((cells) => `| ${cells.join(" | ")} |\n`).join("")}`;
  if (process.env.UPDATE_GOLDEN === "1") {
    writeFileSync(
      page,
      readFileSync(page, "utf8").replace(TABLE, () => table),
    );
  }
  expect(TABLE.exec(readFileSync(page, "utf8"))[0]).toBe(table);
});
