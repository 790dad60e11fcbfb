/** Code averages about 3.5 bytes a token; assuming fewer errs towards fitting. */
export const BYTES_PER_TOKEN = 3;

export function estimateTokens(text: string): number {
  return Math.ceil(Buffer.byteLength(text) / BYTES_PER_TOKEN);
}

/** The longest opening of `text` within `tokens`, ending on a whole character. */
export function headWithin(text: string, tokens: number): string {
  const room = new Uint8Array(Math.max(0, Math.floor(tokens)) * BYTES_PER_TOKEN);
  return text.slice(0, new TextEncoder().encodeInto(text, room).read);
}

/** The longest ending of `text` within `tokens`, starting on a whole character. */
export function tailWithin(text: string, tokens: number): string {
  const room = Math.max(0, Math.floor(tokens)) * BYTES_PER_TOKEN;
  const bytes = Buffer.from(text.slice(Math.max(0, text.length - room - 1)));
  let start = Math.max(0, bytes.length - room);
  while (((bytes[start] ?? 0) & 0xc0) === 0x80) {
    start += 1;
  }
  return bytes.toString("utf8", start);
}

/** The first `length` characters, with an ellipsis if there were more. */
export function clipText(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text;
}

export function plural(count: number, noun: string): string {
  return `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
}

/** Decimal units, as model hubs and disks count. */
export function formatBytes(bytes: number): string {
  if (bytes >= 1e9) {
    return `${(bytes / 1e9).toFixed(1)} GB`;
  }
  if (bytes >= 1e6) {
    return `${Math.round(bytes / 1e6)} MB`;
  }
  return bytes >= 1e3 ? `${Math.round(bytes / 1e3)} kB` : plural(bytes, "byte");
}

/** The candidate closest to a mistyped word, if any is close enough to be what was meant. */
export function nearestWord<Word extends string>(word: string, candidates: Word[]): Word | undefined {
  const ranked = candidates
    .map((candidate) => ({ candidate, distance: editDistance(word.toLowerCase(), candidate.toLowerCase()) }))
    .sort((left, right) => left.distance - right.distance);
  const best = ranked[0];
  return best !== undefined && best.distance <= Math.max(2, word.length / 3) ? best.candidate : undefined;
}

function editDistance(left: string, right: string): number {
  let previous = Array.from({ length: right.length + 1 }, (_, column) => column);
  for (let row = 1; row <= left.length; row++) {
    const current = [row];
    for (let column = 1; column <= right.length; column++) {
      const substitution = (previous[column - 1] ?? 0) + (left[row - 1] === right[column - 1] ? 0 : 1);
      current.push(Math.min(substitution, (previous[column] ?? 0) + 1, (current[column - 1] ?? 0) + 1));
    }
    previous = current;
  }
  return previous[right.length] ?? 0;
}

/** `gpu_layers`, `gpu-layers` and `GPULayers` all mean `gpuLayers`. */
export function foldName(name: string): string {
  return name.toLowerCase().replaceAll(/[\s_-]/g, "");
}

/** With each run of white space and control characters as one space. */
export function flatLine(text: string): string {
  return text.replaceAll(/[\s\p{Cc}]+/gu, " ").trim();
}

/** The first `most` names, and how many others there are. */
export function listSome(names: string[], most: number): string {
  const rest = names.length > most ? ` and ${names.length - most} more` : "";
  return names.slice(0, most).join(", ") + rest;
}

/** A code block that nothing in `text` can end. */
export function fenced(text: string): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}\n${text}${text.endsWith("\n") ? "" : "\n"}${fence}`;
}

/** One word of a shell command. */
export function quoteWord(word: string): string {
  return /^[\w./:@-]+$/.test(word) ? word : singleQuoted(word);
}

/** One word to bash, zsh and, as long as it has no backslash, fish. */
export function singleQuoted(text: string): string {
  return `'${text.replaceAll("'", `'\\''`)}'`;
}

/** A file's name for a prompt. An unusual one is quoted, so that it cannot pass for a line, a tag or a sentence of plank's. */
export function quoteName(name: string): string {
  if (/^[\p{L}\p{M}\p{N}_@+./-]+$/u.test(name)) {
    return name;
  }
  const escape = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(name).replaceAll(/[<>\p{C}\p{Zl}\p{Zp}]/gu, (found) =>
    found.split("").map(escape).join(""),
  );
}

/** As YYYY-MM-DD, by the user's clock. `Intl` would do it too, but is slow to start. */
export function today(): string {
  const now = new Date();
  return new Date(now.getTime() - now.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}
