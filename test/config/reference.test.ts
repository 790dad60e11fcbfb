import { expect, test } from "bun:test";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describeSetting, settingKeys } from "../../src/config/schema.ts";

const page = join(import.meta.dir, "../../docs/settings.md");
const TABLE = /(?<=<!-- Generated .* -->\n)[^]*/;
const PROJECT_RULES = { any: "Sets", trusted: "If trusted", never: "No" };

function rowOf(key) {
  const { default: fallback, expected, description, project, live } = describeSetting(key);
  const shown = fallback === undefined ? "" : `\`${JSON.stringify(fallback)}\``;
  const rule = typeof project === "string" ? PROJECT_RULES[project] : "Tightens";
  return [`\`${key}\``, shown, expected, description, live ? "At once" : "At start", rule].map((cell) =>
    cell.replaceAll("|", "\\|"),
  );
}

test("the reference lists the schema; UPDATE_GOLDEN=1 rewrites it", () => {
  const rows = [
    ["Key", "Default", "Takes", "Meaning", "Applies", "Project"],
    Array(6).fill("---"),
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
