import { z } from "zod";
import type { Feature } from "../../agent/feature.ts";
import type { Host } from "../../agent/host.ts";
import type { Conversation, Usage } from "../../core/conversation.ts";
import { plural } from "../../core/text.ts";

const STATE_KEY = "usage";

const storedTotals = z.array(
  z.object({
    name: z.string(),
    local: z.boolean(),
    requests: z.number(),
    prompt: z.number(),
    reused: z.number(),
    written: z.number(),
    generated: z.number(),
  }),
);

type Totals = z.infer<typeof storedTotals>[number];

/** Adds up what each model has read and written, side requests included. The sums are kept in the session. */
export function usageTotals(host: Host): Feature {
  return {
    stage: "usage",
    observe(event) {
      if (event.type === "usage") {
        const inUse = {
          name: host.engines.info?.model ?? "",
          local: host.settings["provider.name"] === undefined,
        };
        record(host.conversation(), event.model ?? inUse, event);
      }
    },
    // A rollback gives no tokens back.
    afterRollback: async (abandoned) => host.conversation().setState(STATE_KEY, totalsIn(abandoned)),
    commands: [
      {
        name: "usage",
        summary: "Show the tokens used, and how many came from the cache",
        immediate: true,
        run: async () => totalsIn(host.conversation()).map(report).join("\n\n") || "No tokens used yet.",
      },
    ],
  };
}

function totalsIn(session: Pick<Conversation, "state">): Totals[] {
  return storedTotals.safeParse(session.state(STATE_KEY)).data ?? [];
}

function record(session: Conversation, model: Pick<Totals, "name" | "local">, usage: Usage): void {
  const totals = totalsIn(session);
  const known = totals.find(({ name, local }) => name === model.name && local === model.local);
  const sum = known ?? { ...model, requests: 0, prompt: 0, reused: 0, written: 0, generated: 0 };
  sum.requests += 1;
  sum.prompt += usage.promptTokens;
  sum.reused += usage.reusedTokens;
  sum.written += usage.cacheWriteTokens ?? 0;
  sum.generated += usage.generatedTokens;
  session.setState(STATE_KEY, known ? totals : [...totals, sum]);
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
