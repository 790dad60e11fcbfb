import { Failure } from "../../core/failure.ts";
import type { CommandLine } from "../command-line.ts";

export async function runAcpCommand(_commandLine: CommandLine): Promise<number> {
  throw new Failure("plank acp is not in this build.");
}
