import { Database } from "bun:sqlite";
import { appendFileSync, cpSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { startJson, workspace } from "../support/plank.ts";
import { scriptedServer } from "../support/scripted-server.ts";
import { embeddedSource, index } from "./support/indexed-source.ts";
import { alternate, median } from "./support/measure.ts";
import { SEARCH_QUESTIONS } from "./support/search-questions.ts";

const ROUNDS = 15;

/** The keyword index of a part of the llama.cpp source and of ten copies of it, and queries beside ripgrep. */
export default async function indexSpeed() {
  const source = await embeddedSource();
  using one = copiesOf(source, 1);
  using ten = copiesOf(source, 10);
  const small = await timed(() => index(one, "build"));
  const large = await timed(() => index(ten, "build"));
  const [few, many] = [small, large].map(({ result }) => `${result.contents.files} files`);
  const queries = [
    ...(await compareQueries(one, source, small.result.contents)),
    ...(await compareQueries(ten, source, large.result.contents)),
  ];
  appendFileSync(join(ten.cwd, "_/src/llama.cpp"), "// One more line.\n");
  const update = await timed(() => index(ten, "build"));
  return [
    { name: `keyword index, ${few}`, value: small.ms / 1000, unit: "s" },
    { name: `keyword index, ${many}`, value: large.ms / 1000, unit: "s" },
    { name: "ratio", value: large.ms / small.ms, unit: "x", atMost: 12 },
    { name: "a build after one file changed", value: update.ms / 1000, unit: "s" },
    { name: "files that it indexed", value: update.result.built.indexed, unit: "", atLeast: 1, atMost: 1 },
    ...queries,
  ];
}

async function timed(task) {
  const started = performance.now();
  const result = await task();
  return { result, ms: performance.now() - started };
}

/** A folder named by underscores adds no word to what is embedded, so every copy has the source's real vectors. */
function copiesOf(source, count) {
  const space = workspace();
  for (let copy = 1; copy <= count; copy++) {
    cpSync(source.cwd, join(space.cwd, "_".repeat(copy)), { recursive: true });
  }
  return space;
}

/** Spares minutes of embedding. The build that follows embeds whatever this did not supply. */
async function withEmbeddings(space, source, { location }) {
  {
    using database = new Database(location);
    database.run("ATTACH ? AS source", [source.contents.location]);
    database.run("INSERT INTO vectors SELECT * FROM source.vectors");
  }
  const embedded = { ...space, env: { ...source.env, ...space.env } };
  await index(embedded, "build");
  return embedded;
}

/**
 * Each query includes its check that the index is fresh, and a fused one embeds its text with the real model.
 * There is no target: embedding alone costs more than a scan of a small tree, and is little beside a model's step.
 */
async function compareQueries(plain, source, contents) {
  const space = await withEmbeddings(plain, source, contents);
  using server = scriptedServer([]);
  await using keywords = startJson(space, [...server.args, "--ranking", "keywords"]);
  await using fused = startJson(space, [...server.args, "--ranking", "both"]);
  const contenders = [
    () => scan(space),
    (text) => askSession(keywords, text, "status: ok (keywords only)\n"),
    (text) => askSession(fused, text, "status: ok\n\n"),
    (text) => index(space, "--ranking", "keywords", "query", "--", text),
    (text) => index(space, "--ranking", "both", "query", "--", text),
  ].map((ask) => {
    const questions = SEARCH_QUESTIONS.values();
    return async () => (await timed(() => ask(questions.next().value.question))).ms;
  });
  await alternate(1, contenders);
  const [ripgrep, ...ours] = (await alternate(ROUNDS, contenders)).map(median);
  await Promise.all([keywords.finish(), fused.finish()]);
  const names = ["in a session", "in a new process"].flatMap((where) =>
    ["keywords", "fused"].map((ranking) => `${ranking}, ${where}`),
  );
  return [
    { name: `${contents.files} files: ripgrep's scan`, value: ripgrep, unit: "ms" },
    ...names.flatMap((name, place) => [
      { name: `  ${name}`, value: ours[place], unit: "ms" },
      { name: "  ratio", value: ours[place] / ripgrep, unit: "x" },
    ]),
  ];
}

async function askSession(session, text, expected) {
  const { events } = await session.ask(`/index query ${text}`);
  if (!events.some((event) => event.text?.startsWith(expected))) {
    throw new Error(JSON.stringify(events));
  }
}

/** The ripgrep that plank carries, looking for a rare name in any case, as the `search` tool does. */
async function scan({ home, cwd }) {
  const bundle = readdirSync(join(home, "native")).find((name) => name.startsWith("ripgrep"));
  const flags = ["--no-config", "--no-require-git", "--hidden", "-niF", "llama_sampler_init_mirostat"];
  const child = Bun.spawn([join(home, "native", bundle, "rg"), ...flags, cwd], { stdin: "ignore" });
  const [, status] = await Promise.all([child.stdout.text(), child.exited]);
  if (status !== 0) {
    throw new Error(`ripgrep ended with status ${status}`);
  }
}
