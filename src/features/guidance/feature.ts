import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import { isGuided } from "../../agent/request.ts";
import { plural } from "../../core/text.ts";
import { failedCall, withWarnings } from "../../core/tool.ts";
import type { Turn } from "../../core/turn.ts";
import { brief } from "./briefing.ts";
import { Rehearsal } from "./rehearsal.ts";
import { type Asked, filesDodged, linesLost, mendSlips } from "./slips.ts";

interface GuidedTurn {
  asked: Asked;
  rehearsal: Rehearsal;
  /** The files in which a loss of lines was refused. Only then does `confirm_loss` count: a small model fills in every argument. */
  warned: Set<string>;
}

/** Shows any model the files that a prompt names, and mends the slips of a very small one. It never reads what a prompt means. */
export function guidanceFeature(host: Host): Feature {
  const turns = new WeakMap<Turn, GuidedTurn>();
  function begin(turn: Turn): GuidedTurn {
    const asked = { prompt: "", subjects: [] };
    return { asked, rehearsal: new Rehearsal(host, asked, turn), warned: new Set() };
  }
  return {
    stage: "guidance",
    async beforePrompt(prompt, turn) {
      if (!host.settings["tools.enabled"] || host.settings["agent.guidance"] === "off") {
        return;
      }
      const subjects = host.settings["agent.showFiles"]
        ? await brief(host, prompt, isGuided(host), turn)
        : [];
      if (isGuided(host)) {
        const { asked } = turns.getOrInsertComputed(turn, begin);
        asked.prompt += `${prompt}\n`;
        asked.subjects = [...new Set([...asked.subjects, ...subjects])];
      }
    },
    async beforeRestart(turn) {
      turns.get(turn)?.warned.clear();
      turns.get(turn)?.rehearsal.endAttempt();
    },
    aroundGenerate: (generation, next, turn) =>
      turns.get(turn)?.rehearsal.generate(generation, next) ?? next(generation),
    async aroundCall(written, next, turn) {
      const { asked, warned } = turns.get(turn) ?? {};
      if (asked === undefined || warned === undefined) {
        return next(written);
      }
      const call = await mendSlips(host, written, asked, turn);
      const path = String(call.args.path);
      const dodged = filesDodged(host, call, asked, turn);
      if (dodged.length > 0) {
        return failedCall(
          `${path} is the user's check, which must stay as it is. Edit ${dodged.join(" or ")}.`,
        );
      }
      const lost = linesLost(host, call, turn);
      if (lost > 0 && !(warned.has(path) && call.args.confirm_loss)) {
        warned.add(path);
        return failedCall(
          `this would delete ${plural(lost, "line")}, so nothing was changed. Call edit, with one line as old. Only if the user wants them gone, send this call again with confirm_loss=${lost}.`,
        );
      }
      const mended =
        call.args.path === written.args.path ? undefined : `[The path was taken to mean ${path}]`;
      return withWarnings(await next(call), mended);
    },
  };
}
