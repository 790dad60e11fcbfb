import type { Host } from "../agent/host.ts";
import { engineSettings } from "../engine/settings.ts";
import type { ThinkingDial } from "../features/models/thinking.ts";

export function thinkingDial({ settings, origins }: Host): ThinkingDial {
  return {
    get: () => settings["engine.think"],
    set(typed) {
      const effort = engineSettings["engine.think"].schema.safeParse(typed);
      if (effort.success) {
        settings["engine.think"] = effort.data;
        origins["engine.think"] = "/think";
      }
      return effort.success;
    },
  };
}
