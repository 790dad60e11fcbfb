import { readFileSync } from "node:fs";
import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import { projectFolder } from "../../config/layers.ts";
import type { Message } from "../../core/conversation.ts";
import { Failure } from "../../core/failure.ts";
import { estimateTokens, plural } from "../../core/text.ts";
import { inMainCheckout } from "../../core/worktree.ts";
import { isLoopback, normaliseBaseUrl, shownUrl } from "../../engine/hosted/address.ts";
import { realUserHome } from "../../platform/paths.ts";
import { findRestriction } from "../../safety/match.ts";
import { parseRules } from "../../safety/rules.ts";
import { logPath } from "../../session/files.ts";
import { promptLine, scaleBudgets, withinBudgets } from "./budget.ts";
import { type CommandParts, memoryCommands } from "./commands.ts";
import { memoryFiles } from "./files.ts";
import type { Model } from "./pass/ask.ts";
import { biasFor, calibrate } from "./pass/gate.ts";
import { ExtractionPass, type PassSettings } from "./pass/pass.ts";
import { SpanQueue } from "./pass/span.ts";
import { MemoryStore } from "./store.ts";
import { forgetTool, rememberTool } from "./tools.ts";

export interface MemoryParts extends CommandParts {
  offerTools: boolean;
  window: () => number | undefined;
}

const HEADING = "Memory from earlier sessions (id, date, type, fact):";

export function wireMemory(host: Host): Feature[] {
  const { home, settings, engines, person, emit } = host;
  // Facts saved in a worktree would go when it is removed.
  const projectRoot = inMainCheckout(host.projectRoot);
  const store = new MemoryStore(home, memoryFiles(home, projectRoot, projectFolder(home, projectRoot)));
  // The setting comes first: it is known before the model opens, so every session gets the same text.
  const window = () => settings["engine.ctx"] ?? engines.info?.contextWindow;
  const budgets = () => {
    const asSet = {
      user: settings["memory.budgets.user"],
      feedback: settings["memory.budgets.feedback"],
      project: settings["memory.budgets.project"],
      reference: settings["memory.budgets.reference"],
    };
    return scaleBudgets(asSet, window());
  };
  const model: Model = {
    engine: () => engines.engine,
    window: () => engines.info?.contextWindow,
    conversation: () => host.conversation(),
    request: (conversation, lane) => host.request(conversation, lane),
    generate: (generation) => host.generate(generation),
    emit,
  };
  const queue = new SpanQueue(home, projectRoot);
  return [
    memoryFeature({
      store,
      person,
      emit,
      budgets,
      window,
      offerTools: settings["tools.remember"],
      calibrate: (signal) => calibrateGate(host, model, signal),
    }),
    new ExtractionPass({ ...model, store, budgets, queue, settings: () => passSettings(host, store) }),
  ];
}

function passSettings(host: Host, store: MemoryStore): PassSettings {
  const { settings, commandLine, engines } = host;
  const server = remoteServer(host);
  const wanted = settings["memory.autoExtract"] ?? server === undefined;
  const bias = biasFor(settings["memory.gateBias"], engines.info?.model ?? "");
  return {
    enabled: wanted && !commandLine.has("no-session") && mayWriteUnasked(host, store),
    server,
    everyTurns: settings["memory.extractEveryNTurns"],
    leastTurnSeconds: settings["memory.minTurnSeconds"],
    threshold: settings["memory.gate"] ? settings["memory.gatePercent"] + bias : undefined,
    heldSpanCap: settings["memory.heldSpanCap"],
  };
}

/** Names the provider, unless the model runs on this machine. */
function remoteServer({ settings }: Host): string | undefined {
  const provider = settings["provider.name"];
  const baseUrl = settings["provider.baseUrl"];
  if (provider === undefined || baseUrl === undefined) {
    return provider;
  }
  const url = normaliseBaseUrl(baseUrl, provider);
  return isLoopback(url) ? undefined : shownUrl(url);
}

/** The pass has nobody to ask, so it runs only where `remember` and `forget` would need no approval. */
function mayWriteUnasked({ settings, doubts, projectRoot, cwd }: Host, store: MemoryStore): boolean {
  const { rules, problems } = parseRules({
    allow: [],
    ask: settings["permissions.ask"],
    deny: settings["permissions.deny"],
  });
  const anchors = { projectRoot: inMainCheckout(projectRoot), cwd, userHome: realUserHome() };
  const isRestricted = store.files.some(({ path }) =>
    ["remember", "forget"].some((tool) =>
      findRestriction([...rules.ask, ...rules.deny], tool, { kind: "memory", path, named: path }, anchors),
    ),
  );
  const isSure = doubts.length === 0 && problems.length === 0;
  return isSure && !isRestricted && ["auto", "yolo"].includes(settings["safety.approve"]);
}

async function calibrateGate(host: Host, model: Model, signal: AbortSignal): Promise<string> {
  const { home, projectRoot, engines, settings } = host;
  if (engines.engine.weigh === undefined) {
    throw new Failure("The gate reads a local model's probabilities, which a provider does not give.");
  }
  const { listSessions } = await import("../../session/catalog.ts");
  const { parseLog } = await import("../../session/parse.ts");
  const messagesOf = ({ id }: { id: string }): Message[] =>
    parseLog(readFileSync(logPath(home, id)), logPath(home, id)).nodes.flatMap(({ entry }) =>
      entry.type === "message" ? [entry.message] : [],
    );
  const sessions = listSessions(home, inMainCheckout(projectRoot)).map(messagesOf);
  const open = async () => (await engines.open(signal)).model;
  return calibrate({ model, open, sessions, gatePercent: settings["memory.gatePercent"] }, signal);
}

/** The memory files as prompt text, tools and commands. */
export function memoryFeature(parts: MemoryParts): Feature {
  const { store } = parts;
  return {
    tools: parts.offerTools ? [rememberTool(store), forgetTool(store)] : [],
    commands: memoryCommands(parts),
    projectText: () => promptText(parts),
  };
}

function promptText({ store, budgets, window, emit }: MemoryParts): string {
  const warn = (text: string) => emit({ type: "notice", level: "warning", text });
  const { entries, counters, problems } = store.load();
  for (const problem of problems) {
    warn(`Memory was not loaded: ${problem}`);
  }
  const lines = withinBudgets(entries, counters, budgets()).map(promptLine);
  const text = lines.length > 0 ? [HEADING, ...lines].join("\n") : "";
  const tokens = estimateTokens(text);
  if (tokens > (window() ?? Infinity) / 4) {
    warn(
      `Pinned entries make memory about ${plural(tokens, "token")}, over a quarter of the window. Trim them with /memory.`,
    );
  }
  return text;
}
