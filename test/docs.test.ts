import { expect, test } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { subcommands } from "../src/app/subcommands.ts";
import { runJson, workspace } from "./support/plank.ts";
import { scriptedServer } from "./support/scripted-server.ts";

const root = join(import.meta.dir, "..");
const pages = ["README.md", ...new Bun.Glob("docs/*.md").scanSync(root)];

/** A page without its code blocks, where nothing is a link or a heading. */
function proseOf(page) {
  return readFileSync(join(root, page), "utf8").replaceAll(/^```[^]*?^```/gm, "");
}

function linksOf(page) {
  const targets = [...proseOf(page).matchAll(/\]\((?!\w+:)([^)#\s]*)(?:#([^)\s]*))?\)/g)];
  return targets.map(([, path, anchor]) => ({ page, file: path ? join(dirname(page), path) : page, anchor }));
}

/** As GitHub makes them. */
function anchorsOf(page) {
  return [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replaceAll(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
}

function missingFrom(page, names) {
  return names.filter((name) => !proseOf(page).includes(`\`${name}\``));
}

test("every relative link and anchor resolves", () => {
  const links = pages.flatMap(linksOf);
  const resolves = ({ file, anchor }) =>
    existsSync(join(root, file)) && (anchor === undefined || anchorsOf(file).includes(anchor));
  expect(links.length).toBeGreaterThan(100);
  expect(links.filter((link) => !resolves(link))).toEqual([]);
});

test("the README links to every page", () => {
  const linked = linksOf("README.md").map(({ file }) => file);
  expect(pages.slice(1).filter((page) => !linked.includes(page))).toEqual([]);
});

test("the manual lists every tool and command", async () => {
  using space = workspace();
  using model = scriptedServer(["Done."]);
  space.settings({ tools: { toolSearch: false, applyPatch: true }, lsp: { enabled: true } });
  const { events } = await runJson(space, model.args, ["Go.", "/help", "/skills"]);
  const [help, skills] = events
    .filter(({ type }) => type === "text")
    .slice(-2)
    .map(({ text }) => text);
  const tools = model.requests[0].tools.map((tool) => tool.function.name);
  const slashCommands = help
    .match(/^\/[\w-]+/gm)
    .filter((name) => !skills.includes(`${name.slice(1)} (built in)`));
  const commands = [...slashCommands, ...subcommands.map(({ name }) => `plank ${name}`)];
  expect(Math.min(tools.length, commands.length)).toBeGreaterThan(30);
  expect(missingFrom("docs/tools.md", tools)).toEqual([]);
  expect(missingFrom("docs/getting-started.md", commands)).toEqual([]);
});
