import { Failure } from "../../core/failure.ts";
import type { CommandLine } from "../command-line.ts";

export async function runModelsCommand(_commandLine: CommandLine): Promise<number> {
  throw new Failure("This build cannot manage models.");
}
