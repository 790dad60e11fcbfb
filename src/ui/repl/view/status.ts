import type { Status } from "../../../core/driver.ts";
import type { AgentEvent } from "../../../core/events.ts";
import { oneLine } from "../../../core/sanitize.ts";
import { formatBytes } from "../../../core/text.ts";
import { clip, formatSeconds, style } from "./style.ts";

export const SPINNER_MS = 120;
const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const GAUGE_CELLS = 8;
/** Background work has no `end`, so its progress counts only while it keeps coming. */
const IDLE_PROGRESS_MS = 2000;

type Progress = Extract<AgentEvent, { type: "progress" }>;

/** In a narrow window the parts of least worth go first. */
interface Part {
  text: string;
  worth: number;
}

/** The one live line: what plank is doing, how full the window is and how fast the model runs. */
export class StatusLine {
  model = "";
  #busy: { activity: string; since: number } | undefined;
  #progress: (Progress & { at: number }) | undefined;
  #tokensPerSecond = 0;

  get compacting(): boolean {
    return this.#currentProgress()?.kind === "compaction";
  }

  begin(activity: string): void {
    this.#busy = { activity, since: performance.now() };
    this.#progress = undefined;
  }

  end(): void {
    this.#busy = undefined;
    this.#progress = undefined;
  }

  observe(event: AgentEvent): void {
    if (event.type === "speed" || event.type === "usage") {
      this.#tokensPerSecond = event.tokensPerSecond;
    }
    if (event.type === "session") {
      this.model = oneLine(event.model);
    }
    if (event.type !== "speed") {
      this.#progress = event.type === "progress" ? { ...event, at: performance.now() } : undefined;
    }
    if (this.#busy !== undefined) {
      this.#busy.activity = activityAfter(event) ?? this.#busy.activity;
    }
  }

  render(status: Status | undefined, width: number): string {
    const speed = this.#tokensPerSecond;
    const parts = [
      ...this.#activityParts(),
      ...(status?.contextWindow && !this.#currentProgress()?.total
        ? [{ text: contextGauge(status), worth: 6 }]
        : []),
      ...(speed > 0 ? [dimPart(`${speed.toFixed(speed < 10 ? 1 : 0)} tok/s`, 4)] : []),
      ...(status?.items ?? []).map((item) => dimPart(oneLine(item), 5)),
      this.#busy ? dimPart("Esc stops", 2) : dimPart(this.model, 1),
    ].filter(({ text }) => Bun.stringWidth(text) > 0);
    const join = () => parts.map(({ text }) => text).join(style.dim(" · "));
    while (parts.length > 1 && Bun.stringWidth(join()) > width) {
      const least = Math.min(...parts.map(({ worth }) => worth));
      parts.splice(
        parts.findLastIndex(({ worth }) => worth === least),
        1,
      );
    }
    return clip(join(), width);
  }

  #currentProgress(): Progress | undefined {
    const age = performance.now() - (this.#progress?.at ?? 0);
    return this.#busy !== undefined || age < IDLE_PROGRESS_MS ? this.#progress : undefined;
  }

  #activityParts(): Part[] {
    const progress = this.#currentProgress();
    const activity = oneLine(progress?.activity ?? this.#busy?.activity ?? "");
    if (activity === "") {
      return [];
    }
    const now = performance.now();
    const spinner = style.cyan(SPINNER.charAt(Math.floor(now / SPINNER_MS) % SPINNER.length));
    const name = activity.charAt(0).toUpperCase() + activity.slice(1);
    if (progress?.total) {
      return progressParts(spinner, name, progress);
    }
    const seconds = (now - (this.#busy?.since ?? now)) / 1000;
    return [{ text: `${spinner} ${name}`, worth: 9 }, dimPart(seconds < 1 ? "" : formatSeconds(seconds), 3)];
  }
}

function activityAfter(event: AgentEvent): string | undefined {
  switch (event.type) {
    case "thinking":
      return "thinking";
    case "text":
      return "answering";
    case "call_delta":
      return `preparing ${event.name}`;
    case "tool_call":
      return `running ${event.name}`;
    case "tool_result":
      return "working";
    default:
      return undefined;
  }
}

function progressParts(spinner: string, name: string, progress: Progress): Part[] {
  const { done = 0, total = 1, secondsLeft } = progress;
  return [
    { text: `${spinner} ${percent(done / total)} ${name}`, worth: 9 },
    { text: style.cyan(gauge(done / total)), worth: 6 },
    dimPart(describeAmounts(progress), 7),
    dimPart(secondsLeft ? `${formatSeconds(secondsLeft)} left` : "", 8),
  ];
}

function describeAmounts({ done = 0, total = 1, unit }: Progress): string {
  if (unit === undefined) {
    return `${formatBytes(done)} of ${formatBytes(total)}`;
  }
  const format = unit === "tokens" ? formatTokens : String;
  // The share is shown already.
  return unit === "percent" ? "" : `${format(done)} of ${format(total)} ${unit}`;
}

function contextGauge({ contextUsed, contextWindow }: Status): string {
  const share = contextUsed / contextWindow;
  const paint = share > 0.9 ? style.red : share > 0.7 ? style.yellow : style.dim;
  return paint(`${gauge(share)} ${percent(share)} of ${formatTokens(contextWindow)}`);
}

function dimPart(text: string, worth: number): Part {
  return { text: style.dim(text), worth };
}

function gauge(share: number): string {
  return "▰"
    .repeat(Math.min(GAUGE_CELLS, Math.max(0, Math.round(share * GAUGE_CELLS))))
    .padEnd(GAUGE_CELLS, "▱");
}

function percent(share: number): string {
  return `${Math.round(share * 100)}%`;
}

/** A window of 32768 reads as 32k, as `--ctx` takes it. */
function formatTokens(tokens: number): string {
  const thousands = tokens / (tokens % 1024 === 0 && tokens % 1000 !== 0 ? 1024 : 1000);
  return tokens < 1000 ? String(tokens) : `${Number(thousands.toFixed(thousands < 10 ? 1 : 0))}k`;
}
