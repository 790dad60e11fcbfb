import { flag, integer, setting } from "../../config/setting.ts";

export const planningSettings = {
  "ask.maxOptions": setting(
    integer(2, 50),
    7,
    "The most options that one question of the model's may offer.",
  ),
  "tasks.keepGoing": setting(flag, false, "Tell the model to go on when it stops with tasks still open."),
  "tasks.maxContinuations": setting(
    integer(1, 1000),
    5,
    "How often in one turn `tasks.keepGoing` tells the model to go on.",
    { tighten: Math.min },
  ),
};
