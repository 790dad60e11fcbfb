import { z } from "zod";
import type { Page } from "./page.ts";
import { BinaryFile, Declined, Refusal, describeError } from "./failure.ts";
import type { Image, ToolSpec } from "./conversation.ts";
import type { JsonObject } from "./json.ts";
import { type Denial, SandboxRefusal } from "./sandbox.ts";
import type { Turn } from "./turn.ts";

/** What a call would do. Paths are as the model wrote them; the gate resolves them. */
export type Effect =
  | { kind: "read"; path: string }
  | { kind: "write"; path: string }
  /** Removes the name itself, so a link at the end of the path is not followed. */
  | { kind: "delete"; path: string }
  /** Changes a memory file. plank chooses the path, so the writable roots do not apply. */
  | { kind: "memory"; path: string }
  | { kind: "execute"; command: string }
  | { kind: "network"; host: string }
  /** Anything that cannot be told in advance. It counts as a write. */
  | { kind: "unknown" };

export interface FileDiff {
  path: string;
  change: "create" | "update" | "delete";
  added: number;
  removed: number;
  /** Unified hunks, each starting with its `@@` line. */
  hunks: string;
}

export interface ChangedFile extends Pick<FileDiff, "path" | "change"> {
  /** Its text before the change, with LF line endings. Empty for a new or binary file. */
  textBefore(): Promise<string>;
}

/** For the screen only: the model never sees it. */
export type Display = { kind: "diff"; files: FileDiff[] } | { kind: "command"; command: string };

/** How a command stands, for the screen. */
export interface JobState {
  id: number;
  seconds: number;
  /** Since it last wrote anything. */
  quietSeconds: number;
  /** The end of its output, with secrets masked. */
  tail: string;
  /** Whether there is output before `tail`. */
  cut: boolean;
  outputFile: string;
  /** Whether any of its processes is left. */
  alive: boolean;
  stopReason?: "timeout" | "interrupt" | "stop";
  /** Set once it has ended as a test run that failed. */
  failedTests?: FailedTests;
}

/** Lines of a test run's own output. */
export interface FailedTests {
  /** The first failure that comes with a reason. */
  first: string[];
  counts: string[];
}

/** Which lines of a file, or entries of a folder, a result holds. They count from 1. */
export interface Extent {
  path: string;
  unit: "lines" | "entries";
  first: number;
  last: number;
  /** Unknown for a PDF that is not converted to its end. */
  total?: number;
}

export interface ChecklistItem {
  subject: string;
  status: "pending" | "in_progress" | "blocked" | "completed" | "cancelled";
  blockedReason?: string;
}

/** The model gets `text` and `images`. The rest is for other code, which never parses the text, and is not stored. */
export interface ToolOutput {
  text: string;
  /** False when the call failed, or the tool ran and its subject did, as a command with a non-zero status does. */
  ok?: boolean;
  /** Why the call itself failed. If the user `declined` it, the reason is worded for the model alone. */
  error?: { code: "refused" | "binary" | "failed"; reason: string; declined?: true };
  display?: Display;
  images?: Image[];
  /** Preview mode showed `display` in place of running the call. */
  previewed?: boolean;
  /** The files that it created, changed or deleted. */
  changes?: ChangedFile[];
  /** The part of a file that was read. */
  page?: Page;
  /** The job or subagent that it reports on has not ended. */
  running?: boolean;
  /** Of a command that has ended. */
  exitStatus?: number;
  /** What the sandbox refused. A command may still have ended with status 0. */
  denial?: Denial;
  /** The command that it reports on. */
  job?: JobState;
  extents?: Extent[];
  /** The whole task list, if the call changed it. */
  checklist?: readonly ChecklistItem[];
  /** What `text` warns the model of, apart from `error` and `denial`. The user is shown each. */
  warnings?: string[];
}

/** Tells the model and the user alike. Empty warnings are left out. */
export function withWarnings(output: ToolOutput, ...given: (string | undefined)[]): ToolOutput {
  const added = given.flatMap((warning) => warning || []);
  const warnings = [...(output.warnings ?? []), ...added];
  return added.length === 0 ? output : { ...output, text: [output.text, ...added].join("\n"), warnings };
}

/** The result of a call that failed. `error` is what was thrown, or else the reason. */
export function failedCall(error: unknown): ToolOutput {
  const reason = describeError(error);
  const code = error instanceof Refusal ? "refused" : error instanceof BinaryFile ? "binary" : "failed";
  const refused = error instanceof SandboxRefusal && { denial: error.denial };
  const declined = error instanceof Declined && { declined: true as const };
  return { ok: false, error: { code, reason, ...declined }, text: `Tool error: ${reason}`, ...refused };
}

export interface ToolContext {
  /** The turn of the agent that made the call. */
  turn: Turn;
  callId: string;
  cwd: string;
  signal: AbortSignal;
  /** The most tokens that a result may take. Longer ones are cut in the middle. */
  resultTokens: number;
  /** Whether the policy lets this call show a file that it came upon, given by its real path. */
  mayRead: (path: string) => boolean;
  /** Asks the gate about one more host, as a redirect needs, and throws if it is refused. The gate supplies it. */
  reach?: (host: string) => Promise<void>;
  /** The gate lets the command run only because it looks, so it must go through `confineLooking`. */
  onlyLooks?: boolean;
}

/** A call that is worked out but has changed nothing yet. */
export interface StagedCall {
  /** Exactly what `run` will do, for approval. */
  preview?: Display;
  /** The text of each file that it would write, before and after. */
  rewrites?: { path: string; before: string; after: string }[];
  run(): Promise<ToolOutput>;
}

export interface BoundCall {
  effects: Effect[];
  stage(context: ToolContext): Promise<StagedCall>;
}

/** What is known of a built-in tool by its name alone, even while its feature is switched off. */
export interface ToolTraits {
  /** What it does. It picks an editor's icon, and the subagent profiles that have the tool. */
  kind?: "read" | "search" | "fetch" | "lookup" | "edit" | "delete" | "execute" | "switch_mode" | "delegate";
  /** What the pattern of a permission rule fits. Without one, a rule takes no pattern. */
  subject?: "path" | "command" | "host";
  /** What other agents call it, between spaces. Models bring these names from their training. */
  aliases?: string;
  /** The few such names that a permission rule may use. A rule for `rm` is more likely meant for the command. */
  ruleAliases?: string;
  /** It only reaches other tools and earlier results, so every subagent has it. */
  plumbing?: boolean;
  /** It looks things up or keeps the conversation going, so a skill's `allowed-tools` need not name it. */
  routine?: boolean;
  /** Its results are instructions or the user's answers, which no call brings back, so they are never cleared. */
  keepsResult?: boolean;
  /** After a call, the model has seen the text of the file. */
  showsFile?: boolean;
  /** It moves the agent to another tree. `/undo` has nothing to take back, so no snapshot is taken. */
  movesAgent?: boolean;
  /** What stands for an argument that other agents give in another unit or shape, if this is one. */
  translate?: (key: string, value: unknown, args: JsonObject) => JsonObject | undefined;
}

/** A name that `declareTool` has recorded. */
type ToolName = string & { readonly declared: true };

const declared = new Map<string, ToolTraits>();

/** Every built-in tool. `app/assemble.ts` imports them all. */
export const declaredTools: ReadonlyMap<string, ToolTraits> = declared;

/** Call it at the top level of the tool's file, and give the result to `defineTool`. */
export function declareTool(name: string, traits: ToolTraits = {}): ToolName {
  declared.set(name, traits);
  return name as ToolName;
}

export function traitsOf(name: string): ToolTraits {
  return declared.get(name) ?? {};
}

export interface Tool {
  spec: ToolSpec;
  /** A narrower form of `spec`, for a very small model and for a forced call. */
  simpleSpec?: ToolSpec;
  /** Whether the prefix declares it. The others are found with `tool_search`. */
  core?: boolean;
  /** Arguments of a typical call, shown when the model gets them wrong. */
  example: JsonObject;
  /** Repeating this call is how the model waits, so it is no loop. */
  polls?: boolean;
  /** It only reads, from a place that no effect can name, so it may run beside other reads. */
  readsElsewhere?: boolean;
  /** Whether it can work in this project and run. Only for a tool that depends on either. */
  works?: () => boolean;
  bind(args: JsonObject): BoundCall | { problems: string[] };
}

type Definition<Schema extends z.ZodObject> = Pick<Tool, "core" | "polls" | "readsElsewhere" | "works"> & {
  name: ToolName;
  description: string;
  args: Schema;
  simpleArgs?: z.ZodObject;
  example: z.input<Schema>;
  effects: (args: z.output<Schema>) => Effect[];
} & (
    | { run: (args: z.output<Schema>, context: ToolContext) => Promise<ToolOutput> }
    | { stage: (args: z.output<Schema>, context: ToolContext) => Promise<StagedCall> }
  );

/** A tool reports an expected failure by throwing a `Failure` that says what to do next. */
export function defineTool<Schema extends z.ZodObject>(definition: Definition<Schema>): Tool {
  const {
    name,
    description,
    args: schema,
    simpleArgs,
    example,
    core,
    polls,
    readsElsewhere,
    works,
  } = definition;
  return {
    spec: { name, description, parameters: toParameters(schema) },
    simpleSpec: simpleArgs && { name, description, parameters: toParameters(simpleArgs) },
    core,
    example,
    polls,
    readsElsewhere,
    works,
    bind(input) {
      const parsed = schema.safeParse(input);
      if (!parsed.success) {
        return { problems: parsed.error.issues.map((issue) => `${issue.path.join(".")}: ${issue.message}`) };
      }
      return {
        effects: definition.effects(parsed.data),
        async stage(context) {
          if ("stage" in definition) {
            return definition.stage(parsed.data, context);
          }
          return { run: () => definition.run(parsed.data, context) };
        },
      };
    },
  };
}

/** Limits and defaults cost prompt tokens and bloat the grammar, and `bind` applies them anyway. */
const UNDECLARED_KEYWORDS = ["minimum", "maximum", "exclusiveMinimum", "minLength", "maxLength", "default"];

function toParameters(schema: z.ZodObject): JsonObject {
  const { $schema: _draft, ...parameters } = z.toJSONSchema(schema, {
    io: "input",
    override({ jsonSchema }) {
      for (const keyword of UNDECLARED_KEYWORDS) {
        delete jsonSchema[keyword];
      }
    },
  });
  return parameters;
}

/** None for arguments that do not fit, since such a call never runs. */
export function effectsOf(tool: Tool, args: JsonObject): Effect[] {
  const bound = tool.bind(args);
  return "effects" in bound ? bound.effects : [];
}
