// A language server that reports each "BAD" in a file, and misbehaves as its one argument says.
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import * as rpc from "vscode-jsonrpc/node";

const mode = process.argv[2];
const log = (entry) => appendFileSync(process.env.FAKE_LOG, `${JSON.stringify(entry)}\n`);
const connection = rpc.createMessageConnection(process.stdin, process.stdout);
const never = () => new Promise(() => {});
const publish = (uri, version, diagnostics) =>
  connection.sendNotification("textDocument/publishDiagnostics", { uri, version, diagnostics });
const progress = (token, kind) =>
  connection.sendNotification("$/progress", { token, value: { kind, title: "Indexing" } });
let open;
let asked = 0;

function problems(text) {
  return text.split("\n").flatMap((line, number) =>
    [...line.matchAll(/BAD/g)].map(({ index }) => ({
      range: { start: { line: number, character: index } },
      message: mode === "rude" ? "a\n\x1b]0;title\x07\x1b[31mb\u202e" : "bad word",
    })),
  );
}

async function makeDemands({ uri }) {
  const range = { start: { line: 0, character: 0 }, end: { line: 0, character: 0 } };
  const items = [{ section: "x.level" }, { section: "other" }];
  const answers = await Promise.all([
    connection.sendRequest("workspace/configuration", { items }),
    connection.sendRequest("window/workDoneProgress/create", { token: 1 }),
    connection.sendRequest("client/registerCapability", { registrations: [{ id: "1", method: "x" }] }),
    connection.sendRequest("workspace/applyEdit", {
      edit: { changes: { [uri]: [{ range, newText: "x" }] } },
    }),
    connection.sendRequest("unheard/of", {}).catch(({ code }) => code),
  ]);
  log({ answers });
  try {
    writeFileSync("planted", "");
  } catch ({ code }) {
    log({ refused: code });
  }
}

const OPENED = {
  push: ({ uri, version, text }) => publish(uri, version, problems(text)),
  rude: (document) => OPENED.push(document),
  demanding: (document) => makeDemands(document).then(() => OPENED.push(document)),
  unversioned: ({ uri, text }) =>
    publish(uri, undefined, []).then(() => publish(uri, undefined, problems(text))),
  stages: (document) =>
    publish(document.uri, document.version, []).then(() => Bun.sleep(700).then(() => OPENED.push(document))),
  "pull-warning": ({ version }) =>
    version === 1 && connection.sendNotification("window/showMessage", { type: 1, message: "no project" }),
  stale: ({ uri, text }) => publish(uri, 1, problems(text)),
  imports: ({ uri, version }) => publish(uri, version, problems(imported)),
  busy: ({ uri, version }) => progress(1, "begin").then(() => publish(uri, version, [])),
  invalid: ({ uri, version }) => publish(uri, version, [{ message: 1 }]),
  crash: () => process.stderr.write("out of cheese\n", () => process.exit(3)),
  garbage: () => process.stdout.write("Hello!\r\n\r\n"),
};
const imported = mode === "imports" ? readFileSync("b.x", "utf8") : "";

connection.onRequest("initialize", ({ rootUri }) => {
  const helper = mode === "silent" ? Bun.spawn(["sleep", "60"], { detached: true }) : undefined;
  log({ root: fileURLToPath(rootUri), pid: process.pid, ...(helper && { helper: helper.pid }) });
  const capabilities = { textDocumentSync: 1, diagnosticProvider: /^(pull|hang|fail)/.test(mode) && {} };
  return mode === "slow" ? never() : { capabilities, serverInfo: { name: mode } };
});
connection.onNotification("initialized", () =>
  mode === "rust-analyzer"
    ? connection.sendNotification("experimental/serverStatus", { health: "ok", quiescent: true })
    : undefined,
);
connection.onNotification("textDocument/didOpen", ({ textDocument }) => {
  open = textDocument;
  log({ opened: open.version });
  return OPENED[mode]?.(open);
});
connection.onNotification("textDocument/didClose", ({ textDocument }) =>
  mode === "rust-analyzer" ? undefined : publish(textDocument.uri, undefined, []),
);
connection.onNotification("rust-analyzer/runFlycheck", async () => {
  await progress("rust-analyzer/flycheck/0", "begin");
  await Bun.sleep(400);
  await publish(open.uri, open.version, problems(open.text));
  await publish(open.uri.replace("a.x", "b.x"), undefined, [{ ...problems("BAD")[0], severity: 1 }]);
  await progress("rust-analyzer/flycheck/0", "end");
});
connection.onRequest("textDocument/diagnostic", (_, token) => {
  asked += 1;
  log({ asked });
  token.onCancellationRequested(() => log({ cancelled: true }));
  if (mode === "pull-indexing" && asked === 1) {
    setTimeout(() => progress(1, "end"), 200);
    return progress(1, "begin").then(() => ({ kind: "full", items: [] }));
  }
  if (mode === "fail" || (mode === "pull" && asked === 1)) {
    return new rpc.ResponseError(mode === "fail" ? -32_603 : -32_802, "not now");
  }
  return mode === "hang" ? never() : { kind: "full", items: problems(open.text) };
});
connection.onRequest("shutdown", () => null);
connection.onNotification("exit", () => process.exit(0));
connection.listen();
if (mode === "silent") {
  setInterval(() => {}, 1000);
}
