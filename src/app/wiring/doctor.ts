import { Failure } from "../../core/failure.ts";
import type { Feature } from "../../core/feature.ts";
import type { CommandLine } from "../command-line.ts";
import type { Host } from "../host.ts";

export function wireDoctor(_host: Host): Feature[] {
  return [];
}

export async function runDoctorCommand(_commandLine: CommandLine): Promise<number> {
  throw new Failure("plank doctor is not in this build.");
}
