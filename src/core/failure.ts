export const EXIT = { done: 0, failed: 1, usage: 2, busy: 75, interrupted: 130 } as const;

/** An expected failure. Its message is one line for the user or the model, and names the cause. */
export class Failure extends Error {
  readonly exitStatus: number;

  constructor(message: string, exitStatus: number = EXIT.failed) {
    super(message);
    this.exitStatus = exitStatus;
  }
}

export class UsageError extends Failure {
  constructor(message: string) {
    super(message, EXIT.usage);
  }
}

/** A rule or a person said no to a call. Unlike a mistake, it is no reason to try again. */
export class Refusal extends Failure {}

/** The user said no. The message is for the model, and may tell it what to do next. */
export class Declined extends Refusal {}

/** A file that was to be read as text is not text. */
export class BinaryFile extends Failure {}

/** The prompt does not fit the model's window. Making room and asking again may succeed. */
export class ContextOverflow extends Failure {
  readonly contextWindow: number | undefined;

  constructor(message: string, contextWindow?: number) {
    super(message);
    this.contextWindow = contextWindow;
  }
}

export function describeError(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function exitStatusOf(error: unknown): number {
  return error instanceof Failure ? error.exitStatus : EXIT.failed;
}

/** For work whose failure only means that there is nothing to be had, whatever the cause. */
export function orUndefined<Result>(work: () => Result): Result | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

/** The system's code for an error, such as `ENOENT`. */
export function errorCode(error: unknown): string | undefined {
  return error instanceof Error && "code" in error && typeof error.code === "string" ? error.code : undefined;
}
