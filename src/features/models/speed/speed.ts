import type { Feature } from "../../../agent/feature.ts";
import { brailleChart } from "./chart.ts";

/** Two panels fit a 60-column terminal. */
const WIDTH = 27;
const HEIGHT = 6;

/** `/toks`: generation and prefill speed side by side, over the time that the model has worked. */
export function speedCharts(): Feature {
  const samples = { decode: [] as number[], prefill: [] as number[] };
  let sampledThisReply = false;
  const add = (phase: keyof typeof samples, rate: number) => {
    samples[phase] = [...samples[phase], rate].slice(-WIDTH * 2);
  };
  return {
    observe(event) {
      if (event.type === "speed") {
        add(event.phase, event.tokensPerSecond);
        sampledThisReply ||= event.phase === "decode";
      } else if (event.type === "usage") {
        // A reply of under a second, or a provider's, has no samples of its own.
        if (!sampledThisReply && event.tokensPerSecond > 0) {
          add("decode", event.tokensPerSecond);
        }
        sampledThisReply = false;
      }
    },
    commands: [
      {
        name: "toks",
        summary: "Chart generation and prefill speed",
        immediate: true,
        run: async () => sideBySide(panel("generation", samples.decode), panel("prefill", samples.prefill)),
      },
    ],
  };
}

function panel(title: string, rates: number[]): string[] {
  const heading = `${title}, tokens/s`;
  const now = rates.at(-1);
  if (now === undefined) {
    return [heading, ...brailleChart([], WIDTH, HEIGHT), "no samples yet", ""];
  }
  const average = rates.reduce((sum, rate) => sum + rate, 0) / rates.length;
  return [
    heading,
    ...brailleChart(rates, WIDTH, HEIGHT),
    `now ${now.toFixed(1)}  avg ${average.toFixed(1)}`,
    `min ${Math.min(...rates).toFixed(1)}  max ${Math.max(...rates).toFixed(1)}`,
  ];
}

function sideBySide(left: string[], right: string[]): string {
  return left.map((line, index) => `${line.padEnd(WIDTH)}   ${right[index] ?? ""}`.trimEnd()).join("\n");
}
