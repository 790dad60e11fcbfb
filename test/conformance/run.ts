// Runs the client scenarios of the MCP conformance suite, one at a time. Arguments narrow it to those scenarios.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { cacheRoot } from "../../native/toolchain/cache.ts";

const VERSION = "0.1.16";
/** docs/mcp.md gives the reasons. */
const KNOWN_FAILURES = [
  "elicitation-sep1034-client-defaults",
  "auth/2025-03-26-oauth-metadata-backcompat",
  "auth/client-credentials-jwt",
  "auth/client-credentials-basic",
  "auth/cross-app-access-complete-flow",
];

const bun = process.execPath;
const folder = join(cacheRoot, `mcp-conformance-${VERSION}`);
mkdirSync(folder, { recursive: true });
writeFileSync(
  join(folder, "package.json"),
  JSON.stringify({ dependencies: { "@modelcontextprotocol/conformance": VERSION } }),
);
await Bun.$`${bun} install --ignore-scripts`.cwd(folder).quiet();
const suite = join(folder, "node_modules/@modelcontextprotocol/conformance/dist/index.js");
const client = `"${bun}" "${join(import.meta.dir, "client.ts")}"`;

const listed = (await Bun.$`${bun} ${suite} list --client`.text()).match(/(?<=^ {2}- )\S+/gm);
const named = process.argv.slice(2);
for (const scenario of named.length > 0 ? named : listed) {
  const run = await Bun.$`${bun} ${suite} client --scenario ${scenario} --command ${client} 2>&1`
    .cwd(folder)
    .nothrow()
    .quiet();
  const passed = run.exitCode === 0;
  console.log(`${passed ? "pass" : "FAIL"}  ${scenario}  ${/Passed: .*/.exec(run.text())?.[0] ?? ""}`);
  if (passed === KNOWN_FAILURES.includes(scenario)) {
    console.log(`That was not expected:\n${run.text()}`);
    process.exitCode = 1;
  }
}
