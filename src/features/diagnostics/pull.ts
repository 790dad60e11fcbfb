import { ResponseError } from "vscode-jsonrpc/node";
import { z } from "zod";
import { Failure } from "../../core/failure.ts";
import { isJsonObject } from "../../core/json.ts";
import type { Client } from "./client.ts";
import { ASK_AGAIN_CODES, type Diagnostic, SEVERITY, fullReport, uriOf } from "./protocol.ts";

/**
 * typescript-language-server publishes syntax errors ahead of type errors, with no sign that more will follow.
 * This command passes a question to the tsserver behind it.
 */
const TSSERVER_COMMAND = "typescript.tsserverRequest";
const TSSERVER_QUESTIONS = ["syntacticDiagnosticsSync", "semanticDiagnosticsSync"];

const tsserverReport = z.object({
  body: z.array(
    z.object({
      start: z.object({ line: z.number(), offset: z.number() }),
      text: z.string(),
      code: z.number().optional(),
      category: z.string(),
    }),
  ),
});

export function canBeAsked(client: Client): boolean {
  return client.state.providers.length > 0 || frontsTsserver(client);
}

/** Undefined if the server wants to be asked again. */
export async function pull(
  client: Client,
  path: string,
  signal: AbortSignal,
): Promise<Diagnostic[] | undefined> {
  const { providers } = client.state;
  const questions =
    providers.length > 0
      ? providers.map((identifier) => askProvider(client, uriOf(path), identifier, signal))
      : TSSERVER_QUESTIONS.map((question) => askTsserver(client, uriOf(path), question, signal));
  try {
    return (await Promise.all(questions)).flat();
  } catch (error) {
    if (wantsAnotherTry(error)) {
      return undefined;
    }
    throw error instanceof z.ZodError ? new Failure("its answer is not a valid report") : error;
  }
}

function wantsAnotherTry(error: unknown): boolean {
  if (!(error instanceof ResponseError) || !ASK_AGAIN_CODES.includes(error.code)) {
    return false;
  }
  const data: unknown = error.data;
  return !isJsonObject(data) || data.retriggerRequest !== false;
}

function frontsTsserver({ state }: Client): boolean {
  return state.greeting?.capabilities.executeCommandProvider?.commands?.includes(TSSERVER_COMMAND) ?? false;
}

async function askProvider(client: Client, uri: string, identifier: string | undefined, signal: AbortSignal) {
  const answer = await client.request(
    "textDocument/diagnostic",
    { textDocument: { uri }, identifier },
    signal,
  );
  return fullReport.parse(answer).items;
}

async function askTsserver(client: Client, file: string, question: string, signal: AbortSignal) {
  const command = { command: TSSERVER_COMMAND, arguments: [question, { file }] };
  const answer = await client.request("workspace/executeCommand", command, signal);
  return tsserverReport.parse(answer).body.map(({ start, text, code, category }): Diagnostic => ({
    range: { start: { line: start.line - 1, character: start.offset - 1 } },
    severity: category === "error" ? SEVERITY.error : SEVERITY.warning,
    code,
    message: text,
  }));
}
