import type { Feature } from "../../core/feature.ts";
import { tasksFeature } from "../../features/tasks/tasks.ts";
import { type WorkItems, workItems } from "../../features/tasks/work-items.ts";
import type { Host } from "../host.ts";

export function wirePlanning(host: Host): Feature[] {
  const { settings } = host;
  const tasks = tasksFeature({
    conversation: () => host.conversation(),
    continuations: () => (settings["tasks.keepGoing"] ? settings["tasks.maxContinuations"] : 0),
    followsPlan: () => false,
  });
  return [tasks];
}

/** For a subagent's `work_item_id`. */
export function wireWorkItems(host: Host): WorkItems {
  return workItems(() => host.conversation());
}
