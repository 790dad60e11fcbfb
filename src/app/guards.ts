import type { Host } from "../agent/host.ts";
import { setSetting } from "../config/store.ts";
import { engineSettings } from "../engine/settings.ts";
import type { ThinkingDial } from "../features/models/thinking.ts";

export function thinkingDial(host: Host): ThinkingDial {
  return {
    get: () => host.settings["engine.think"],
    set(typed) {
      const effort = engineSettings["engine.think"].schema.safeParse(typed);
      if (effort.success) {
        setSetting(host, "engine.think", effort.data, { kind: "run", name: "/think" });
      }
      return effort.success;
    },
  };
}
