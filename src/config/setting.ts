import { z } from "zod";

/**
 * What a project's own settings file may do to a key:
 * set it, set it once the user trusts that file, only make it stricter, or nothing.
 */
type ProjectRule<Value> = "any" | "trusted" | "never" | { tighten(user: Value, project: Value): Value };

export const onlyOff = { tighten: (user: boolean, project: boolean) => user && project };
export const onlyOn = { tighten: (user: boolean, project: boolean) => user || project };
export const onlyLower = { tighten: Math.min };

export interface Kind<Value> {
  schema: z.ZodType<Value>;
  /** Completes the sentence "expected …". */
  expected: string;
  /** A relative value names a file, starting from the place where it was written. */
  isPath?: boolean;
  /** A value may hold a credential, so no message repeats it. */
  isSecret?: boolean;
  /** What stands in for a value that cannot be read, where the default could be looser than what was meant. */
  strict?: Value;
  /** It holds permission rules that forbid, so every call asks while it cannot be read. */
  restricts?: boolean;
  /** Why `/config` refuses a value that a file may hold, if it does. */
  objection?(value: Value): string | undefined;
}

export interface Setting<Value> extends Kind<Value> {
  default: Value;
  description: string;
  project: ProjectRule<Value>;
  /** It is read afresh each time that it matters, so a change needs no restart. */
  live?: boolean;
}

export function setting<Value>(
  kind: Kind<Value>,
  fallback: NoInfer<Value>,
  description: string,
  project: ProjectRule<NoInfer<Value>> = "any",
): Setting<Value> {
  return { ...kind, default: fallback, description, project };
}

/** A setting that has no value until the user gives one. */
export function optional<Value>(
  kind: Kind<Value>,
  description: string,
  project: "any" | "trusted" | "never" = "any",
): Setting<Value | undefined> {
  return { ...kind, default: undefined, description, project };
}

export const liveSetting: typeof setting = (...given) => ({ ...setting(...given), live: true });
export const liveOptional: typeof optional = (...given) => ({ ...optional(...given), live: true });

/** Flags and the environment give every value as text, and people quote numbers in files too. */
function numberFromText(value: unknown): unknown {
  return typeof value === "string" && /^\s*-?(\d+\.?\d*|\.\d+)\s*$/.test(value) ? Number(value) : value;
}

export const text: Kind<string> = { schema: z.string().min(1), expected: "text" };

export const filePath: Kind<string> = { ...text, isPath: true };

export const textList: Kind<string[]> = {
  schema: z.preprocess((value) => (typeof value === "string" ? [value] : value), z.array(z.string().min(1))),
  expected: "a list of texts",
};

export const flag: Kind<boolean> = {
  schema: z.union([z.boolean(), z.string().trim().pipe(z.stringbool())]),
  expected: "true or false",
};

export function integer(least: number, most: number): Kind<number> {
  return {
    schema: z.preprocess(numberFromText, z.int().min(least).max(most)),
    expected: `a whole number from ${least} to ${most}`,
  };
}

export function decimal(least: number, most: number): Kind<number> {
  return {
    schema: z.preprocess(numberFromText, z.number().min(least).max(most)),
    expected: `a number from ${least} to ${most}`,
  };
}

export function oneOf<const Name extends string>(...names: [Name, ...Name[]]): Kind<Name> {
  return {
    schema: z.string().trim().toLowerCase().pipe(z.enum(names)),
    expected: `one of ${names.join(", ")}`,
  };
}

export function either<First, Second>(first: Kind<First>, second: Kind<Second>): Kind<First | Second> {
  return {
    schema: z.union([first.schema, second.schema]),
    expected: `${first.expected}, or ${second.expected}`,
  };
}

/** A number of tokens, where `32k` is 32,768. */
export function tokenCount(least: number, most: number): Kind<number> {
  const expand = (value: unknown) =>
    typeof value === "string" && /^\s*\d+\s*k\s*$/i.test(value) ? Number.parseInt(value, 10) * 1024 : value;
  return {
    schema: z.preprocess(expand, integer(least, most).schema),
    expected: `a number of tokens from ${least} to ${most}, such as 8192 or 32k`,
  };
}
