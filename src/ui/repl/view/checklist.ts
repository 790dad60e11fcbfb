import { oneLine } from "../../../core/sanitize.ts";
import type { ChecklistItem } from "../../../core/tool.ts";
import { clip, style, wrap } from "./style.ts";

const MOST_ITEMS = 10;
/** In a longer list, how many finished items stay in sight above the work in hand. */
const ITEMS_BEFORE = 2;

/** Each status has a mark of its own, so that none depends on colour. */
const LOOKS = {
  pending: { mark: "[ ]", paint: String },
  in_progress: { mark: "[>]", paint: (text: string) => style.bold(style.cyan(text)) },
  blocked: { mark: "[!]", paint: style.yellow },
  completed: { mark: "[x]", paint: style.dim },
  cancelled: { mark: "[-]", paint: (text: string) => style.dim(style.strikethrough(text)) },
};

export function renderChecklist(items: readonly ChecklistItem[], width: number): string[] {
  const open = items.filter(({ status }) => status !== "completed" && status !== "cancelled");
  const current = open.find(({ status }) => status === "in_progress") ?? open[0];
  const focus = current === undefined ? items.length : items.indexOf(current);
  const start = Math.max(0, Math.min(focus - ITEMS_BEFORE, items.length - MOST_ITEMS));
  const shown = items.slice(start, start + MOST_ITEMS);
  const count = items.length === 0 ? "cleared" : `${items.length - open.length} of ${items.length} finished`;
  const leftOut = (number: number, side: string) =>
    number > 0 ? [style.dim(clip(`  … ${number} ${side}`, width))] : [];
  return [
    clip(`● Tasks ${style.dim(`· ${count}`)}`, width),
    ...leftOut(start, "earlier"),
    ...shown.flatMap((item) => renderItem(item, width)),
    ...leftOut(items.length - start - shown.length, "later"),
  ];
}

function renderItem({ subject, status, blockedReason }: ChecklistItem, width: number): string[] {
  const { mark, paint } = LOOKS[status];
  const text = oneLine(blockedReason === undefined ? subject : `${subject} (${blockedReason})`);
  return wrap(clip(text, 2 * width), width - 2, `${mark} `).map((row) => `  ${paint(row)}`);
}
