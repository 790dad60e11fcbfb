import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { runPlank, workspace } from "../support/plank.ts";
import { call } from "../support/scripted-server.ts";

export const find = (query, path) => call("search_project", { query, path });
export const pathsOf = ({ hits }) => [...new Set(hits.map(({ path }) => path))];

/** A scratch project, with `plank index` at hand. */
export function project(files = {}, settings = {}) {
  const space = workspace(files);
  space.settings(settings);
  const folder = join(space.home, "project-index");
  const index = async (...args) => {
    const run = await runPlank(space, ["index", "--ui", "json", ...args]);
    return { ...JSON.parse(run.stdout || "{}"), exit: run.status, stderr: run.stderr };
  };
  return Object.assign(space, {
    index,
    query: (text, ...flags) => index(...flags, "query", "--", text),
    database: () =>
      join(
        folder,
        readdirSync(folder).find((name) => name.endsWith(".sqlite")),
      ),
    /** Every byte that the index keeps on disk. */
    stored: () =>
      readdirSync(folder)
        .map((name) => readFileSync(join(folder, name), "latin1"))
        .join(""),
  });
}

export async function builtProject(files, settings) {
  const space = project(files, settings);
  const { exit, stderr } = await space.index("build");
  if (exit !== 0) {
    throw new Error(stderr);
  }
  return space;
}

export function numberedFiles(count, text = (number) => `entry number${number}\n`) {
  return Object.fromEntries(
    Array.from({ length: count }, (_, number) => [`many/${number}.txt`, text(number)]),
  );
}

/** A loopback server for OpenAI's embeddings route. `vectorOf` may be slow, or throw. */
export function embeddingServer(vectorOf) {
  const texts = [];
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(request) {
      const input = [(await request.json()).input].flat();
      texts.push(...input);
      const vectors = await Promise.all(input.map((text) => vectorOf(text, texts.length)));
      return Response.json({ data: vectors.map((embedding, index) => ({ index, embedding })) });
    },
    error: ({ message }) => Response.json({ error: { message } }, { status: 400 }),
  });
  return {
    texts,
    settings: {
      "index.embeddingUrl": `http://127.0.0.1:${server.port}/v1`,
      "index.embeddingServerModel": "e",
    },
    [Symbol.dispose]: () => void server.stop(true),
  };
}
