import { z } from "zod";
import { Failure } from "../../core/failure.ts";
import { compileSchema } from "../../core/json-schema.ts";
import { parseJsonObject } from "../../core/json.ts";
import { plural } from "../../core/text.ts";
import { type Tool, declareTool, defineTool } from "../../core/tool.ts";
import { type Assignment, assign, job } from "./assignment.ts";
import type { AgentCatalog } from "./catalog.ts";
import { SKEPTIC } from "./definition.ts";
import { describeAll, reportAll, reportOne } from "./report.ts";
import instructions from "./skeptic.md" with { type: "text" };
import type { Subagent } from "./subagent.ts";
import { MOST_UNFINISHED, type Team } from "./team.ts";

const AGENT = declareTool("agent", {
  kind: "delegate",
  aliases: "delegate_task spawn_agent subagent",
  ruleAliases: "Task",
});
const FANOUT = declareTool("fanout", { kind: "delegate" });
const LIST_AGENTS = declareTool("list_agents", { kind: "delegate" });
const WAIT_AGENT = declareTool("wait_agent", { kind: "delegate" });
const SEND_INPUT = declareTool("send_input", { kind: "delegate" });
const CLOSE_AGENT = declareTool("close_agent", { kind: "delegate" });
const ADVERSARIAL_VERIFY = declareTool("adversarial_verify", { kind: "delegate" });

const words = z.string().trim().min(1);
const timeout = z.int().min(1).max(86_400_000).optional();
const resultSchema = z.looseObject({}).optional().describe("JSON Schema for the report");

const SKEPTIC_TIMEOUT_MS = 15 * 60 * 1000;

const finding = z.object({
  assessment: z.enum(["refuted", "not_refuted", "inconclusive"]),
  reason: words,
  evidence: z.array(words).min(1).max(3),
});

type Finding = z.output<typeof finding>;

/** None has an effect of its own: each call that a subagent makes passes the gate. */
export function delegationTools(team: Team, catalog: AgentCatalog): Tool[] {
  const makers = [agentTool, fanoutTool, listTool, waitTool, sendTool, closeTool, verifyTool];
  return makers.map((make) => make(team, catalog));
}

function agentTool(team: Team, catalog: AgentCatalog): Tool {
  return defineTool({
    name: AGENT,
    description: "Delegate a task to a subagent and get its report. It sees none of this conversation.",
    args: job.extend({ result_schema: resultSchema, background: z.boolean().optional() }),
    example: { task: "Find where retries are configured.", name: "explore" },
    effects: () => [],
    async run(request, { turn }) {
      const assignments = [await assign(request, catalog, team.host.conversation())];
      if (request.background) {
        const ids = team.start(assignments, turn, false).map(({ id }) => id);
        return { text: `agent=${ids.join()} started. You get its report when it ends, or with wait_agent.` };
      }
      const agents = await team.complete(assignments, turn);
      const text = agents.map(reportOne).join();
      if (agents.some(({ status }) => status !== "completed")) {
        throw new Failure(`the subagent did not finish its task.\n${text}`);
      }
      return { text };
    },
  });
}

function fanoutTool(team: Team, catalog: AgentCatalog): Tool {
  return defineTool({
    name: FANOUT,
    description: "Delegate several tasks, each to its own subagent, and get all the reports.",
    args: z.object({
      tasks: z
        .array(z.union([words, job]))
        .min(1)
        .max(MOST_UNFINISHED),
      name: job.shape.name,
      result_schema: resultSchema,
      timeout_ms: timeout.describe("For each subagent, from its start"),
    }),
    example: { tasks: ["Summarise src/a.py.", "Summarise src/b.py."], name: "explore" },
    effects: () => [],
    async run({ tasks, timeout_ms = waitMs(team), ...shared }, { turn, resultTokens }) {
      const assignments: Assignment[] = [];
      for (const task of tasks) {
        const request = { ...shared, timeout_ms, ...(typeof task === "string" ? { task } : task) };
        assignments.push(await assign(request, catalog, team.host.conversation()));
      }
      const agents = await team.complete(assignments, turn);
      const counts = [...Map.groupBy(agents, ({ status }) => status)];
      const summary = counts.map(([status, { length }]) => `${status}=${length}`).join(" ");
      const ok = agents.some(({ status }) => status === "completed");
      return { ok, text: `${summary}\n\n${reportAll(agents, resultTokens - 30)}` };
    },
  });
}

function listTool(team: Team): Tool {
  return defineTool({
    name: LIST_AGENTS,
    description: "List the subagents, and what each is doing.",
    args: z.object({}),
    example: {},
    effects: () => [],
    run: async () => ({ text: describeAll(team.all()).join("\n\n") || "No subagent has been started." }),
  });
}

function waitTool(team: Team): Tool {
  return defineTool({
    name: WAIT_AGENT,
    description: "Wait for background subagents, by default all of yours, and get their reports.",
    polls: true,
    args: z.object({ targets: z.array(words).optional().describe("Ids or names"), timeout_ms: timeout }),
    example: { targets: ["agent-1"] },
    effects: () => [],
    async run({ targets = [], timeout_ms = waitMs(team) }, { turn, resultTokens }) {
      const named = [...new Set(targets.map((target) => team.find(target)))];
      const agents = named.length > 0 ? named : team.owedTo(turn.lane);
      if (agents.some(({ id }) => id === turn.lane)) {
        throw new Failure("you cannot wait for yourself.");
      }
      if (agents.length === 0) {
        return { text: "You have had every report, so there is nothing to wait for." };
      }
      await team.wait(agents, turn, timeout_ms);
      // A single long report is left to dispatch, which keeps all of it for `more`.
      const room = agents.length === 1 ? Infinity : resultTokens;
      const running = agents.some(({ status }) => status === "running");
      return { text: reportAll(team.collect(agents, turn.lane), room), running };
    },
  });
}

function sendTool(team: Team): Tool {
  return defineTool({
    name: SEND_INPUT,
    description: "Send a message to a subagent, or to main. A finished subagent starts again.",
    args: z.object({
      target: words,
      input: words,
      interrupt: z.boolean().optional().describe("Replace what it is doing"),
    }),
    example: { target: "agent-1", input: "Check the tests too." },
    effects: () => [],
    run: async ({ target, input, interrupt = false }, { turn }) => ({
      text: team.send(target, input, interrupt, turn),
    }),
  });
}

function closeTool(team: Team): Tool {
  return defineTool({
    name: CLOSE_AGENT,
    description: "Stop a subagent for good.",
    args: z.object({ target: words }),
    example: { target: "agent-1" },
    effects: () => [],
    async run({ target }, { turn }) {
      const agent = team.find(target);
      await team.close(agent, turn);
      team.collect([agent], turn.lane);
      return { text: reportOne(agent) };
    },
  });
}

function waitMs({ host }: Team): number {
  return host.settings["agents.waitTimeoutSec"] * 1000;
}

function verifyTool(team: Team): Tool {
  return defineTool({
    name: ADVERSARIAL_VERIFY,
    description: "Verify one claim: independent skeptics try to refute it.",
    args: z.object({
      claim: words,
      skeptics: z.int().min(2).max(3).default(2).describe("2 or 3"),
      timeout_ms: z.int().min(1).max(86_400_000).default(SKEPTIC_TIMEOUT_MS),
    }),
    example: { claim: "parse() never throws on empty input.", skeptics: 2 },
    effects: () => [],
    async run({ claim, skeptics, timeout_ms: timeoutMs }, { turn }) {
      const listed = [...new Set(team.host.settings["agents.adversarialVerifyModels"])];
      if (listed.length > 0 && listed.length < skeptics) {
        const cause = `agents.adversarialVerifyModels lists ${plural(listed.length, "different model")}`;
        return { text: `verdict=inconclusive\nNo skeptic ran: ${cause}, and ${skeptics} are needed.` };
      }
      const { $schema: _draft, ...schema } = z.toJSONSchema(finding);
      const result = { schema, validate: await compileSchema(schema, "The skeptics' schema") };
      const assignments = Array.from({ length: skeptics }, (_, index): Assignment => ({
        task: instructions + claim,
        name: SKEPTIC.name,
        definition: { ...SKEPTIC, model: listed[index] },
        files: [],
        result,
        timeoutMs,
        remarks: [],
      }));
      return { text: reportVerdict(await team.complete(assignments, turn), listed) };
    },
  });
}

/** With no `models`, each skeptic ran on the one in use. */
function reportVerdict(skeptics: Subagent[], models: string[]): string {
  const answers = skeptics.map(({ status, result }) =>
    status === "completed" ? result.validated : undefined,
  );
  const findings = answers.map((answer) => finding.safeParse(parseJsonObject(answer ?? "")).data);
  const verdict = verdictOf(findings);
  const accounts = skeptics.map(({ status, result }, index) => {
    const failure = answers[index] ? "blank evidence" : (result.problem ?? status);
    const account = findings[index] ? JSON.stringify(findings[index]) : `no valid answer (${failure})`;
    return `skeptic ${index + 1}${models[index] ? ` (${models[index]})` : ""}: ${account}`;
  });
  return [
    `verdict=${verdict}`,
    ...(verdict === "not_refuted" ? ["No skeptic found a flaw. That is not proof."] : []),
    ...(models[0] === undefined
      ? ["Every skeptic used the active model, so they may share its blind spots."]
      : []),
    ...accounts,
  ].join("\n");
}

/** Undefined stands for a skeptic that gave no valid answer. */
export function verdictOf(findings: (Finding | undefined)[]): Finding["assessment"] {
  const count = (assessment: string) => findings.filter((found) => found?.assessment === assessment).length;
  if (count("refuted") >= 2) {
    return "refuted";
  }
  return findings.length >= 2 && count("not_refuted") === findings.length ? "not_refuted" : "inconclusive";
}
