import { style } from "./style.ts";

/** Emphasis must start and end at the edge of a word, which leaves `a*b*c` and `snake_case` alone. */
const SPAN = new RegExp(
  [
    "(?<ticks>`{1,3})(?<code>[^`].{0,500}?)\\k<ticks>(?!`)",
    String.raw`(?<![\w*/])\*\*(?<strong>[^\s/].{0,500}?)(?<![\s/])\*\*(?![\w*])`,
    String.raw`(?<![\w*/.])(?<mark>[*_])(?<emphasis>[\p{L}\d"'][^*_]{0,500}?)(?<![\s/])\k<mark>(?![\w*]|\.\w)`,
    String.raw`~~(?<struck>\S.{0,500}?)~~`,
    String.raw`(?<![\w\]])\[(?<label>[^\]]{1,200})\]\((?<address>[^\s)]{1,500})\)`,
  ].join("|"),
  "gu",
);

/** Styles the spans in a line of Markdown. Without colour their marks stay, since nothing else shows them. */
export function renderInline(text: string): string {
  if (!style.isColorSupported) {
    return text;
  }
  return text.replaceAll(SPAN, (...match) => {
    const {
      code,
      strong,
      emphasis,
      struck,
      label = "",
      address,
    }: Partial<Record<string, string>> = match.at(-1);
    if (code !== undefined) {
      return style.cyan(code);
    }
    if (strong !== undefined) {
      return style.bold(renderInline(strong));
    }
    if (emphasis !== undefined) {
      return style.italic(renderInline(emphasis));
    }
    if (struck !== undefined) {
      return style.strikethrough(struck);
    }
    return style.underline(renderInline(label)) + (label === address ? "" : style.dim(` (${address})`));
  });
}
