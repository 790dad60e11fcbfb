import { answerRequests } from "../../platform/worker.ts";
import { readStamps } from "./stamp.ts";

answerRequests(async (paths: string) => readStamps(paths.split("\0")));
