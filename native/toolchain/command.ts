/** Runs a build tool and returns its standard output. A failure carries the tool's own message. */
export async function runCommand(command: [string, ...string[]], cwd?: string): Promise<string> {
  const [program] = command;
  if (Bun.which(program) === null) {
    throw new Error(`The build needs "${program}", which is not installed.`);
  }
  const child = Bun.spawn(command, { cwd, env: process.env, stdout: "pipe", stderr: "pipe" });
  const [output, errors, status] = await Promise.all([
    child.stdout.text(),
    child.stderr.text(),
    child.exited,
  ]);
  if (status !== 0) {
    throw new Error(`${command.join(" ")} failed with status ${status}:\n${errors}${output}`);
  }
  return output;
}
