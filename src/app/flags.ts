import type { SettingKey } from "../config/schema.ts";

export interface Flag {
  /** Every spelling; the last one is the flag's name. */
  names: string[];
  group: "Mode" | "Session" | "Local model" | "Provider" | "Sampling" | "Policy" | "Prompt" | "Other";
  /** What follows the flag, as help shows it. A flag without one is a switch. Brackets make it optional. */
  value?: string;
  summary: string;
  /** The setting that the flag overrides. */
  setting?: SettingKey;
  /** What a switch sets that setting to. */
  sets?: string | boolean;
}

type Row = [spelling: string, summary: string, setting?: SettingKey, sets?: string | boolean];

function group(name: Flag["group"], rows: Row[]): Flag[] {
  return rows.map(([spelling, summary, setting, sets]) => {
    const [names = "", value] = spelling.split(" ");
    return { names: names.split("/"), group: name, value, summary, setting, sets };
  });
}

export function needsValue({ value }: Flag): boolean {
  return value !== undefined && !value.startsWith("[");
}

/** The one table behind parsing, help and shell completions. */
export const flags: Flag[] = [
  ...group("Mode", [
    ["-p/--prompt TEXT", "Run one turn and exit"],
    ["--ui repl|console|json", "How plank talks: to a person, a script or a program"],
    ["--stdin", "Wait for piped input, however long it takes"],
    ["--schema FILE", "Make the final answer JSON that fits this schema"],
    ["--max-steps N", "Stop a turn after N generations", "agent.maxSteps"],
    ["--check CMD", "A turn that changes files must make CMD pass", "check.command"],
    ["--attempts N", "Start afresh when stuck, for up to N attempts", "check.attempts"],
    ["--chdir DIR", "Work in DIR"],
  ]),
  ...group("Session", [
    ["--continue", "Resume the latest session of this project"],
    ["--resume [ID]", "Resume a session; without an id, choose from a list"],
    ["--no-session", "Save nothing of this conversation"],
    ["--worktree NAME", "Work in this git worktree, made if it is new"],
    ["--worktree-pr N", "Work in a worktree based on pull request N"],
  ]),
  ...group("Local model", [
    ["-m PATH|hf:OWNER/REPO[:QUANT]", "The model to run", "engine.model"],
    ["--mmproj FILE|none", "The model's vision projector", "images.mmproj"],
    ["-c/--ctx N", "The window in tokens, such as 8192 or 32k", "engine.ctx"],
    ["-t/--threads N", "CPU threads", "engine.threads"],
    ["--backend auto|cpu|metal|vulkan", "Where the model runs", "engine.backend"],
    ["--gpu-layers N", "Layers to put on the GPU", "engine.gpuLayers"],
    ["--cpu-moe", "Keep a model's experts on the CPU", "engine.cpuMoe", true],
    ["--chat-template FILE", "Replace the model's chat template", "engine.chatTemplate"],
    ["--no-speculate", "Decode one token at a time", "engine.speculate", false],
    ["--wait", "Wait for another plank to free the memory"],
  ]),
  ...group("Provider", [
    ["--provider openai|anthropic", "Use a server instead of a local model", "provider.name"],
    ["--base-url URL", "The server's address", "provider.baseUrl"],
    ["--model NAME", "The model to ask the server for", "provider.model"],
  ]),
  ...group("Sampling", [
    ["-n N", "The most tokens in one generation", "sampling.maxTokens"],
    ["--temp X", "Temperature", "sampling.temperature"],
    ["--top-p X", "Top-p", "sampling.topP"],
    ["--top-k N", "Top-k", "sampling.topK"],
    ["--min-p X", "Min-p", "sampling.minP"],
    ["--presence-penalty X", "Presence penalty", "sampling.presencePenalty"],
    ["--seed N", "Make sampling repeatable", "sampling.seed"],
    ["--think-low", "Think briefly (the default)", "engine.think", "low"],
    ["--think", "Think more", "engine.think", "medium"],
    ["--think-max", "Think without a limit", "engine.think", "max"],
    ["--nothink", "Do not think", "engine.think", "off"],
    ["--tool-choice auto|none|required|NAME", "Force or forbid a tool call", "engine.toolChoice"],
  ]),
  ...group("Policy", [
    ["--plan", "Start in plan mode: the model reads, and changes nothing"],
    ["--approve auto|ask|yolo|preview", "When plank asks first", "safety.approve"],
    ["--add-dir DIR", "Let the model write in DIR too; may be repeated"],
    ["--no-sandbox", "Let the model write anywhere", "safety.sandbox", false],
    ["--no-tools", "Offer the model no tools", "tools.enabled", false],
    ["--trust-project", "Honour everything in this project's settings"],
  ]),
  ...group("Prompt", [
    ["-sys/--system TEXT", "Replace plank's instructions to the model"],
    ["--append-system-prompt TEXT", "Add to plank's instructions to the model"],
    ["--mcp-config FILE", "Also use the MCP servers in this file"],
    ["--ranking both|keywords|embeddings", "How a search of the project index ranks", "index.ranking"],
  ]),
  ...group("Other", [
    ["-h/--help", "Show this help"],
    ["--version", "Show the version"],
  ]),
];
