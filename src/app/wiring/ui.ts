import { runJson } from "../../ui/headless/json.ts";
import type { CommandLine } from "../command-line.ts";
import { connector } from "../connect.ts";

export function runUi(commandLine: CommandLine): Promise<number> {
  return runJson(connector(commandLine), commandLine.value("prompt"));
}
