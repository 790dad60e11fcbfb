import { z } from "zod";
import { integer, liveOptional, liveSetting } from "../../config/setting.ts";

/** A blank command would pass every time. */
const command = { schema: z.string().trim().min(1), expected: "a command" };

export const checkSettings = {
  "check.command": liveOptional(
    command,
    "The command that must pass before a turn that changed files may end.",
    "trusted",
  ),
  "check.rounds": liveSetting(integer(0, 20), 3, "How often, in each attempt, a failed check is fed back."),
  "check.attempts": liveSetting(
    integer(1, 20),
    1,
    "The most attempts at a prompt, each from the turn's first state.",
    "trusted",
  ),
  "check.timeoutSec": liveSetting(integer(1, 86_400), 600, "Seconds after which the check is stopped."),
};
