import { flag, integer, liveSetting, onlyLower } from "../../config/setting.ts";

export const planningSettings = {
  "ask.maxOptions": liveSetting(
    integer(2, 50),
    7,
    "The most options that one question of the model's may offer.",
  ),
  "tasks.keepGoing": liveSetting(flag, false, "Tell the model to go on when it stops with tasks still open."),
  "tasks.maxContinuations": liveSetting(
    integer(1, 1000),
    5,
    "How often in one turn `tasks.keepGoing` tells the model to go on.",
    onlyLower,
  ),
};
