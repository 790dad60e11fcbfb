import type { Task } from "../task.ts";
import { easyTasks } from "./open-easy.ts";
import { hardTasks } from "./open-hard.ts";
import { middlingTasks } from "./open-middling.ts";

/** The tasks whose transcripts may be read while tuning. */
export const openTasks: Task[] = [...easyTasks, ...middlingTasks, ...hardTasks];
