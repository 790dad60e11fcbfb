import { flag, oneOf, setting } from "../setting.ts";

export const safetySettings = {
  "safety.sandbox": setting(flag, true, "Confine what the model may write.", {
    tighten: (user, project) => user || project,
  }),
  "safety.approve": setting(
    oneOf("auto", "ask", "yolo", "preview"),
    "auto",
    "When plank asks first.",
    "never",
  ),
};
