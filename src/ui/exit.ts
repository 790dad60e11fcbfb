export function reportFatal(message: string): void {
  process.stderr.write(`plank: ${message}\n`);
}

/** Exiting at once would cut piped output short. */
export async function exitAfterOutput(status: number): Promise<never> {
  for (const stream of [process.stdout, process.stderr]) {
    await new Promise((resolve) => stream.write("", resolve));
  }
  process.exit(status);
}
