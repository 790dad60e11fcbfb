import type { Host } from "../../agent/host.ts";
import { flatLine } from "../../core/text.ts";
import type { Turn } from "../../core/turn.ts";
import { attachFiles, redirect } from "../files/attachments.ts";
import { findMentions } from "../files/mentions.ts";
import { type Invocation, filledBody, inlineCommands } from "./placeholders.ts";
import type { Skill } from "./skill-file.ts";

/**
 * Appends what a skill's text asks for: the output of each !`command`, and each `@file`.
 * They are ordinary calls, so hooks, the gate and the sandbox decide, as if the model had made them.
 */
export async function gather(host: Host, skill: Skill, invocation: Invocation, turn: Turn): Promise<void> {
  for (const { line, runnable } of inlineCommands(skill, invocation)) {
    const subject = `The command \`${flatLine(line)}\` of the skill ${skill.name}`;
    if (!runnable) {
      const text = `${subject} was not run, because the shell would take its arguments for syntax.`;
      turn.conversation.append({ type: "note", text });
      turn.emit({ type: "notice", level: "warning", text });
    } else if (!turn.signal.aborted) {
      const conversation = redirect(turn.conversation, (message) =>
        message.type === "result" ? { type: "note", text: `${subject} gave:\n${message.text}` } : message,
      );
      const id = `skill_${crypto.randomUUID()}`;
      const call = { id, name: "bash", arguments: JSON.stringify({ command: line }) };
      await host.agent.dispatch([call], { ...turn, conversation });
    }
  }
  if (skill.isScripted) {
    // Those in the prompt are attached already.
    const typed = findMentions(invocation.args, turn.cwd).found;
    const named = findMentions(filledBody(skill, invocation), turn.cwd).found;
    const paths = named.filter((path) => !typed.includes(path));
    await attachFiles(host.agent, paths, turn);
  }
}
