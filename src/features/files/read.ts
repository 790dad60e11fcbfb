import { z } from "zod";
import type { Host } from "../../agent/host.ts";
import { BinaryFile, Failure, describeError } from "../../core/failure.ts";
import type { JsonObject } from "../../core/json.ts";
import { countLines } from "../../core/lines.ts";
import { type Continuation, type Page, type Position, pageOf } from "../../core/page.ts";
import { estimateTokens, plural } from "../../core/text.ts";
import {
  type Extent,
  type Tool,
  type ToolContext,
  type ToolOutput,
  declareTool,
  defineTool,
} from "../../core/tool.ts";
import { hashOf } from "../../platform/files/entry.ts";
import { isFolder, realPath } from "../../platform/paths.ts";
import { outlinerFor } from "../../platform/syntax/outliner.ts";
import { converterFor, isPdf } from "../documents/feature.ts";
import { Notebook, notebookFault } from "./notebook/notebook.ts";
import { type OpenFile, decodeText, openFile } from "./open.ts";
import { outlineFrom } from "./outline.ts";
import { type LineRange, markSeen, unseenLines, withoutLines } from "./reads.ts";
import { listFolder } from "./search/list.ts";

const READ = declareTool("read", {
  kind: "read",
  subject: "path",
  aliases: "read_file read_files read_many_files read_text_file view view_file open_file cat file_read",
  ruleAliases: "read_file",
  showsFile: true,
  translate: translateRead,
});

const MOST_PATHS = 20;
const OUTLINE_SHARE = 0.2;
const MOST_OUTLINE_TOKENS = 1000;

interface Range {
  from: Position;
  mostLines: number | undefined;
  password: string | undefined;
}

export function readTool(host: Host): Tool {
  return defineTool({
    name: READ,
    description: "Read a file or PDF in the project, as numbered lines.",
    core: true,
    args: z
      .object({
        path: z.string().optional().catch(undefined),
        // A grammar keeps this order. In last place, a small model that fills in every name invents files.
        paths: z.array(z.string()).optional().describe("Further files, if any"),
        start_line: z.int().min(0).optional(),
        max_lines: z.int().min(0).optional(),
        password: z.string().optional(),
      })
      .refine((args) => pathsOf(args).length > 0, { path: ["path"], message: "required" })
      .refine((args) => pathsOf(args).length <= MOST_PATHS, {
        path: ["paths"],
        message: `at most ${MOST_PATHS}`,
      })
      // `paths` alone runs, but a grammar made from two optional names would admit a call with neither.
      .meta({ required: ["path"] }),
    example: { path: "src/app.py" },
    effects: (args) => pathsOf(args).map((path) => ({ kind: "read", path })),
    async run(args, context) {
      const range = {
        from: { line: args.start_line || 1 },
        mostLines: args.max_lines || undefined,
        password: args.password,
      };
      const [only, ...others] = pathsOf(args);
      context.turn.pager.hold(undefined);
      if (only !== undefined && others.length === 0) {
        return readOne(host, only, range, context);
      }
      return readSeveral(host, pathsOf(args), range, context);
    },
  });
}

function pathsOf({ path = "", paths = [] }: { path?: string; paths?: string[] }): string[] {
  return [...new Set([path, ...paths])].filter((given) => given !== "");
}

function headingOf(given: string): string {
  return `==> ${given} <==\n`;
}

/** Each file gets an equal share of the room that the ones before it left. */
async function readSeveral(
  host: Host,
  paths: string[],
  range: Range,
  context: ToolContext,
): Promise<ToolOutput> {
  const sections: string[] = [];
  let room = context.resultTokens;
  const failures: unknown[] = [];
  const extents: Extent[] = [];
  for (const [index, given] of paths.entries()) {
    context.signal.throwIfAborted();
    const heading = headingOf(given);
    const resultTokens = room / (paths.length - index) - estimateTokens(heading) - 1;
    const { text, extents: read = [] } = await readOne(host, given, range, {
      ...context,
      resultTokens,
    }).catch((error: unknown): ToolOutput => {
      failures.push(error);
      return { text: `[${describeError(error)}]` };
    });
    sections.push(heading + text);
    extents.push(...read);
    room -= estimateTokens(heading + text) + 1;
  }
  if (failures.length === paths.length) {
    const Kind = failures.some((error) => error instanceof BinaryFile) ? BinaryFile : Failure;
    throw new Kind(`none of the files could be read.\n${sections.join("\n")}`);
  }
  return { text: sections.join("\n\n"), extents, warnings: failures.map(describeError) };
}

async function readOne(host: Host, given: string, range: Range, context: ToolContext): Promise<ToolOutput> {
  if (isFolder(realPath(context.cwd, given))) {
    const listing = await listFolder(host.home, given, context);
    return { ...listing, text: `${given} is a folder. It holds:\n${listing.text}` };
  }
  const page = await show(host, openFile(context.cwd, given), range, context);
  return { text: page.text, page, extents: extentsOf(given, page) };
}

function extentsOf(path: string, { lines }: Page): Extent[] {
  return [{ path, unit: "lines", ...lines }];
}

async function show(host: Host, file: OpenFile, range: Range, context: ToolContext): Promise<Page> {
  const { given, entry } = file;
  const { resultTokens: tokens, signal, turn } = context;
  const { password, ...lines } = range;
  const source = { bytes: entry.bytes, name: given, password };
  // A conversion is not the file, so it does not count as having seen it.
  const page =
    /\.pdf$/i.test(given) || isPdf(entry.bytes)
      ? await (await converterFor(host)).readPdf(source, { ...lines, tokens }, { signal, emit: turn.emit })
      : await showText(host, file, range, context);
  if (page.next !== undefined) {
    turn.pager.hold(continuation(host, given, hashOf(entry.bytes), { ...range, from: page.next }));
  }
  return page;
}

async function showText(
  host: Host,
  { given, path, entry }: OpenFile,
  range: Range,
  context: ToolContext,
): Promise<Page> {
  const stored = await decodeText(entry, given);
  const file = Notebook.of(stored, given) ?? stored;
  const total = countLines(file.text);
  if (range.from.line > Math.max(1, total)) {
    throw new Failure(`${given} has only ${plural(total, "line")}. Use a smaller start_line.`);
  }
  const empty = `[${given} is empty]`;
  const page: Page =
    total === 0
      ? { text: empty, body: empty, lines: { first: 1, last: 0, total } }
      : await outlinedPage(host, path, file.text, range, context);
  const { conversation } = context.turn;
  const unseen = unseenLines(conversation, path, entry.bytes) ?? [[1, total]];
  const shown = (page.clipped ?? []).reduce<LineRange[]>(
    (ranges, line) => withoutLines(ranges, [line, line]),
    [[range.from.line, (page.next?.line ?? total + 1) - 1]],
  );
  markSeen(conversation, path, entry.bytes, shown.reduce(withoutLines, unseen));
  const fault = file === stored && range.from.line === 1 ? notebookFault(file.text, given) : undefined;
  return fault === undefined ? page : { ...page, text: `${page.text}\n[${fault}]` };
}

/** A first page that runs out of room says what lies further on, so that the model need not page through it all. */
async function outlinedPage(
  host: Host,
  path: string,
  text: string,
  { from, mostLines }: Range,
  { resultTokens }: ToolContext,
): Promise<Page> {
  const full = pageOf(text, from, mostLines, resultTokens);
  const isCut =
    from.line === 1 &&
    full.next?.column === undefined &&
    (full.next?.line ?? Infinity) <= (mostLines ?? Number.MAX_VALUE);
  const definitions = isCut ? await outlinerFor(host)(path, text).catch(() => undefined) : undefined;
  if (!definitions?.length) {
    return full;
  }
  const room = Math.min(MOST_OUTLINE_TOKENS, resultTokens * OUTLINE_SHARE);
  const page = pageOf(text, from, mostLines, resultTokens - room);
  const outline = outlineFrom(definitions, page.next?.line ?? Infinity, room);
  return outline === undefined ? full : { ...page, text: `${page.text}\n${outline}` };
}

/** `more` passes no gate, so it goes on only in the very content that the gate let `read` show. */
function continuation(host: Host, given: string, hash: string, range: Range): Continuation {
  return async (mostLines, context) => {
    const opened = openFile(context.cwd, given);
    if (hashOf(opened.entry.bytes) !== hash) {
      throw new Failure(
        `${given} has changed since you read it. Use read with start_line=${range.from.line}.`,
      );
    }
    // After several reads, the model may expect another file.
    const heading = headingOf(given);
    const resultTokens = context.resultTokens - estimateTokens(heading);
    const page = await show(host, opened, { ...range, mostLines }, { ...context, resultTokens });
    return { text: heading + page.text, extents: extentsOf(given, page) };
  };
}

function translateRead(key: string, value: unknown, args: JsonObject): JsonObject | undefined {
  if (key === "path" && Array.isArray(value)) {
    return { paths: value };
  }
  const start = Math.max(1, Number(args.start_line ?? args.line_start ?? args.offset ?? args.start ?? 1));
  const isEnd = key === "end_line" || key === "line_end";
  return isEnd && Number(value) >= start ? { max_lines: Number(value) - start + 1 } : undefined;
}
