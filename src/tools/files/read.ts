import { statSync } from "node:fs";
import { z } from "zod";
import { Failure, describeError } from "../../core/failure.ts";
import type { Continuation } from "../../core/pager.ts";
import { estimateTokens, plural } from "../../core/text.ts";
import { type Tool, type ToolContext, type ToolOutput, defineTool } from "../../core/tool.ts";
import { hashOf } from "../../os/files/entry.ts";
import type { JournalOf } from "../../os/files/journal.ts";
import { realPath } from "../../os/paths.ts";
import { listFolder } from "../search/list.ts";
import { countLines } from "./lines.ts";
import { type OpenFile, openText } from "./open.ts";
import { type Position, pageOf } from "./page.ts";

const MOST_PATHS = 20;

interface Reader {
  journalOf: JournalOf;
  home: string;
}

interface Range {
  from: Position;
  mostLines: number | undefined;
}

export function readTool(reader: Reader): Tool {
  return defineTool({
    name: "read",
    description: "Read a file as numbered lines.",
    core: true,
    args: z
      .object({
        path: z.string().optional().catch(undefined),
        // A grammar keeps this order. In last place, a small model that fills in every name invents files.
        paths: z.array(z.string()).optional().describe("Further files, if any"),
        start_line: z.int().min(0).optional(),
        max_lines: z.int().min(0).optional(),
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
      const range = { from: { line: args.start_line || 1 }, mostLines: args.max_lines || undefined };
      const [only, ...others] = pathsOf(args);
      context.turn.pager.hold(undefined);
      if (only !== undefined && others.length === 0) {
        return { text: await readOne(reader, only, range, context) };
      }
      return readSeveral(reader, pathsOf(args), range, context);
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
  reader: Reader,
  paths: string[],
  range: Range,
  context: ToolContext,
): Promise<ToolOutput> {
  const sections: string[] = [];
  let room = context.resultTokens;
  let failures = 0;
  for (const [index, given] of paths.entries()) {
    context.signal.throwIfAborted();
    const heading = headingOf(given);
    const resultTokens = room / (paths.length - index) - estimateTokens(heading) - 1;
    const body = await readOne(reader, given, range, { ...context, resultTokens }).catch((error: unknown) => {
      failures += 1;
      return `[${describeError(error)}]`;
    });
    sections.push(heading + body);
    room -= estimateTokens(heading + body) + 1;
  }
  if (failures === paths.length) {
    throw new Failure(`none of the files could be read.\n${sections.join("\n")}`);
  }
  return { text: sections.join("\n\n") };
}

async function readOne(reader: Reader, given: string, range: Range, context: ToolContext): Promise<string> {
  if (isFolder(realPath(context.cwd, given))) {
    return `${given} is a folder. It holds:\n${await listFolder(reader.home, given, context)}`;
  }
  return show(reader, given, await openText(context.cwd, given), range, context);
}

function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
}

function show(reader: Reader, given: string, opened: OpenFile, range: Range, context: ToolContext): string {
  const { path, entry, file } = opened;
  const total = countLines(file.text);
  if (range.from.line > Math.max(1, total)) {
    throw new Failure(`${given} has only ${plural(total, "line")}. Use a smaller start_line.`);
  }
  reader.journalOf(context).markSeen(path, entry.bytes);
  if (total === 0) {
    return `[${given} is empty]`;
  }
  const { text, next } = pageOf(file.text, range.from, range.mostLines, context.resultTokens);
  if (next !== undefined) {
    context.turn.pager.hold(continuation(reader, given, hashOf(entry.bytes), next));
  }
  return text;
}

/** `more` passes no gate, so it goes on only in the very content that the gate let `read` show. */
function continuation(reader: Reader, given: string, hash: string, from: Position): Continuation {
  return async (mostLines, context) => {
    const opened = await openText(context.cwd, given);
    if (hashOf(opened.entry.bytes) !== hash) {
      throw new Failure(`${given} has changed since you read it. Use read with start_line=${from.line}.`);
    }
    // After several reads, the model may expect another file.
    const heading = headingOf(given);
    const resultTokens = context.resultTokens - estimateTokens(heading);
    return heading + show(reader, given, opened, { from, mostLines }, { ...context, resultTokens });
  };
}
