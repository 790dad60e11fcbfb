import type { Feature } from "../../../agent/feature.ts";
import type { Host } from "../../../agent/host.ts";
import { saveSetting } from "../../../config/store.ts";
import { UsageError } from "../../../core/failure.ts";
import { estimateTokens } from "../../../core/text.ts";
import type { Turn } from "../../../core/turn.ts";
import { type Answer, type ProjectIndex, treeAt } from "./project-index.ts";
import opening from "./retrieved.md" with { type: "text" };

const STATE_KEY = "index.retrieval";
const SKIP = /(?<=^|\s)@!retrieve(?![\w-]) ?/g;
/** The model reads a retrieved excerpt whether or not it helps, so it gets only the best. */
const MOST_RETRIEVED = 4;
const MOST_SHARE_OF_WINDOW = 1 / 8;

export function retrievalFeature(host: Host, index: ProjectIndex): Feature {
  const { settings } = host;
  const isOn = () =>
    settings["index.enabled"] &&
    (host.conversation().state(STATE_KEY) ?? settings["index.retrieval"]) === true;
  const describe = () =>
    `Retrieval before a turn is ${isOn() ? "on" : "off"}${settings["index.enabled"] ? "" : ": index.enabled is false"}.`;
  const run = async (argument: string) => {
    const [matched, persist, choice] = /^(?:(persist\s+)?(on|off)|status|)$/i.exec(argument.trim()) ?? [];
    if (matched === undefined) {
      throw new UsageError("Use /retrieval on, /retrieval off, or /retrieval persist on|off.");
    }
    const on = choice?.toLowerCase() === "on";
    const saved =
      persist === undefined
        ? ""
        : ` Saved as the default in ${await saveSetting(host, "index.retrieval", on)}.`;
    if (choice !== undefined) {
      host.conversation().setState(STATE_KEY, on);
    }
    return describe() + saved;
  };
  const warned = new Set<string>();
  return {
    commands: [
      { name: "retrieval", usage: "[[persist] on|off]", summary: "Add matching code to each prompt", run },
    ],
    async beforePrompt(text, turn) {
      if (!isOn() || withoutSkip(text) !== text) {
        return;
      }
      const answer = await index.search(treeAt(turn.cwd), { text }, turn);
      if (!["ok", "empty"].includes(answer.status) && !warned.has(answer.status)) {
        warned.add(answer.status);
        turn.emit({ type: "notice", level: "warning", text: `Retrieval: ${answer.notes.join(" ")}` });
      }
      await appendNote(host, answer, text, turn);
    },
  };
}

export function withoutSkip(text: string): string {
  const stripped = text.replaceAll(SKIP, "");
  return stripped === text ? text : stripped.trim();
}

async function appendNote({ settings }: Host, answer: Answer, query: string, turn: Turn): Promise<void> {
  const { describeAnswer, describeLocation } = await import("./report.ts");
  const earlier = turn.conversation.messages().filter(({ type }) => type === "note" || type === "result");
  const hits = answer.hits
    .slice(0, MOST_RETRIEVED)
    .filter((hit) => !earlier.some(({ text }) => text.includes(`${describeLocation(hit)}\n${hit.text}`)));
  if (hits.length === 0) {
    return;
  }
  const root = treeAt(turn.cwd);
  const notes = root === turn.cwd ? [] : [`Paths are relative to ${root}.`];
  const tokens =
    Math.min(settings["index.retrievalTokens"], turn.contextWindow * MOST_SHARE_OF_WINDOW) -
    estimateTokens(opening);
  const room = { tokens: Math.max(0, tokens), bytes: Infinity };
  const note = opening + describeAnswer({ ...answer, notes, hits, related: [] }, query, room);
  const shown = hits.filter((hit) => note.includes(describeLocation(hit)));
  if (shown.length > 0 && !earlier.some(({ text }) => text === note)) {
    turn.conversation.append({ type: "note", text: note });
    const places = shown.map((hit) => describeLocation({ ...hit, name: "" }));
    turn.emit({ type: "notice", text: `Retrieved ${places.join(", ")}` });
  }
}
