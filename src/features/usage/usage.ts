import type { Feature } from "../../core/feature.ts";
import { plural } from "../../core/text.ts";

export interface ModelInUse {
  name: string;
  local: boolean;
}

interface Totals extends ModelInUse {
  requests: number;
  prompt: number;
  reused: number;
  written: number;
  generated: number;
}

/** Adds up what each model has read and written for this session since plank started, side requests included. */
export function usageFeature(modelInUse: () => ModelInUse, sessionId: () => string): Feature {
  const totals = new Map<string, Totals & { session: string }>();
  return {
    observe(event) {
      if (event.type !== "usage") {
        return;
      }
      const owner = { session: sessionId(), ...modelInUse() };
      const key = JSON.stringify(owner);
      const sum = totals.get(key) ?? {
        ...owner,
        requests: 0,
        prompt: 0,
        reused: 0,
        written: 0,
        generated: 0,
      };
      sum.requests += 1;
      sum.prompt += event.promptTokens;
      sum.reused += event.reusedTokens;
      sum.written += event.cacheWriteTokens ?? 0;
      sum.generated += event.generatedTokens;
      totals.set(key, sum);
    },
    commands: [
      {
        name: "usage",
        summary: "Show the tokens used, and how many came from the cache",
        immediate: true,
        async run() {
          const own = [...totals.values()].filter(({ session }) => session === sessionId());
          return own.map(report).join("\n\n") || "No tokens used yet.";
        },
      },
    ],
  };
}

function report({ name, local, requests, prompt, reused, written, generated }: Totals): string {
  const cache = local
    ? { Reused: reused, Prefilled: prompt - reused }
    : { "Cache reads": reused, "Cache writes": written };
  const counts = Object.entries({ Input: prompt, Output: generated, ...cache });
  const row = (label: string, value: string) => `  ${label.padEnd(12)}${value.padStart(12)}`;
  return [
    `${name}: tokens in ${plural(requests, "request")}`,
    ...counts.map(([label, count]) => row(label, count.toLocaleString("en-US"))),
    row("Hit rate", `${Math.round((100 * reused) / Math.max(1, prompt))}%`),
  ].join("\n");
}
