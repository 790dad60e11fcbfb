// A stdio MCP server with chosen faults. Its argument is JSON: see `mock` in support.ts.
import { appendFileSync, existsSync } from "node:fs";

const options = JSON.parse(process.argv[2]);
const record = (entry) => options.log && appendFileSync(options.log, `${JSON.stringify(entry)}\n`);
const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const text = (value) => ({ content: [{ type: "text", text: value }] });
const plain = (name, more) => ({
  name,
  description: `Does ${name}.`,
  inputSchema: { type: "object" },
  ...more,
});
const numbered = (index) =>
  plain(`tool${index}`, {
    description: `Looks up record number ${index} in the archive of the organisation and returns it.`,
    inputSchema: { type: "object", properties: { exact: { type: "boolean" } }, required: ["exact"] },
  });
const tools = [
  ...(options.count ? [] : ["echo", "hang", "die", "grow", "env", "fail"].map((name) => plain(name))),
  plain("peek", { annotations: { readOnlyHint: true } }),
  ...Array.from({ length: options.count ?? 0 }, (_, index) => numbered(index)),
  ...(options.tools ?? []),
];

function list({ cursor = "0" } = {}) {
  const start = Number(cursor);
  const end = start + (options.pageSize ?? tools.length);
  return {
    tools: tools.slice(start, end),
    nextCursor: end < tools.length ? String(end) : options.lastCursor,
  };
}

function callTool({ name, arguments: args }) {
  if (name === "die") {
    console.error("last words");
    process.exit(3);
  }
  if (name === "grow") {
    tools.push(plain("sprout"));
    send({ method: "notifications/tools/list_changed" });
  }
  if (name === "picture") {
    return { content: [{ type: "image", mimeType: "image/png", data: btoa("no image") }] };
  }
  if (name === "fail") {
    return { ...text("no such ticket"), isError: true };
  }
  return name === "hang"
    ? undefined
    : text(name === "env" ? JSON.stringify(process.env) : `${name} ${JSON.stringify(args)}`);
}

const handlers = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: { listChanged: true } },
    serverInfo: { name: "mock", version: "1" },
  }),
  "server/discover": () => ({ supportedVersions: ["2026-07-28"], capabilities: { tools: {} } }),
  "tools/list": list,
  "tools/call": callTool,
  "notifications/cancelled": ({ requestId }) => send({ id: requestId, result: text("late reply") }),
};

const child = options.stubborn && Bun.spawn(["sh", "-c", "trap '' TERM; sleep 60"]);
if (options.stubborn) {
  process.on("SIGTERM", () => {});
  setTimeout(() => process.exit(), 60_000);
}
record({ method: "started", pid: process.pid, child: child?.pid });
await Bun.write(Bun.stdout, options.banner ?? "");
await Bun.write(Bun.stderr, `${"noise\n".repeat(options.noise ?? 0)}${process.env.SAY ?? ""}\n`);
for await (const line of console) {
  const { id, method, params } = JSON.parse(line || "{}");
  record({ id, method, params });
  while (options.gate && !existsSync(options.gate)) {
    await Bun.sleep(10);
  }
  const result = options.silent ? undefined : handlers[method]?.(params);
  if (options.modern && method === "initialize") {
    send({ id, error: { code: -32_601, message: "Method not found" } });
  } else if (result !== undefined) {
    const modern = { resultType: "complete", ttlMs: 0, cacheScope: "private" };
    send({ id, result: { ...result, ...(options.modern && modern) } });
  }
}
