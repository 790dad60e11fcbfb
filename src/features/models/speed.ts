import type { Feature } from "../../agent/feature.ts";

/** Two panels fit a 60-column terminal. */
const WIDTH = 27;
const HEIGHT = 6;
const BRAILLE_BLANK = 0x2800;
/** The bit of each dot in a braille cell, by column and then by row from the top. */
const DOTS = [
  [0x01, 0x02, 0x04, 0x40],
  [0x08, 0x10, 0x20, 0x80],
] as const;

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

/** A line chart from zero to the largest value, newest at the right. Each cell holds two values. */
export function brailleChart(values: number[], width: number, height: number): string[] {
  const shown = values.slice(-width * 2);
  const top = Math.max(...shown, Number.MIN_VALUE);
  const rows = shown.map((value) => Math.round((1 - value / top) * (height * 4 - 1)));
  const cells = new Uint8Array(width * height);
  for (const [index, row] of rows.entries()) {
    const column = width * 2 - rows.length + index;
    const previous = rows[index - 1] ?? row;
    for (let dot = Math.min(row, previous); dot <= Math.max(row, previous); dot++) {
      const cell = Math.floor(dot / 4) * width + Math.floor(column / 2);
      cells[cell] = (cells[cell] ?? 0) | (DOTS[column % 2]?.[dot % 4] ?? 0);
    }
  }
  return Array.from({ length: height }, (_, line) => {
    const bits = [...cells.subarray(line * width, (line + 1) * width)];
    return String.fromCharCode(...bits.map((dots) => BRAILLE_BLANK + dots));
  });
}
