import { flag, integer, setting } from "../setting.ts";

export const planningSettings = {
  "tasks.keepGoing": setting(flag, false, "Tell the model to go on when it stops with tasks still open."),
  "tasks.maxContinuations": setting(
    integer(1, 1000),
    5,
    "How often in one turn `tasks.keepGoing` tells the model to go on.",
    { tighten: Math.min },
  ),
};
