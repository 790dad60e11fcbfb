/** plank's name for a tool as someone wrote it, if there is such a tool. */
export type FindTool = (written: string) => string | undefined;

const LIST_OF_NAMES = /^[\w\s,|-]+$/;

/** The names in a matcher that is only a list, such as `bash|edit` or `Bash, Edit`. */
export function namesIn(matcher: string): string[] | undefined {
  return LIST_OF_NAMES.test(matcher) ? matcher.split(/[\s,|]+/).filter(Boolean) : undefined;
}

/** Throws if the matcher is not a regular expression. A `*` after a name means "anything", as people expect. */
export function patternOf(matcher: string): RegExp {
  const source = matcher.replaceAll(/(?<!\\.?|[.)\]])\*/g, ".*").replaceAll(/\s*\|\s*/g, "|");
  return new RegExp(`^(?:${new RegExp(source).source})$`, "i");
}

export function matches(matcher: string, subject: string, findTool: FindTool): boolean {
  if (matcher === "") {
    return true;
  }
  const names = namesIn(matcher);
  const words = names ?? matcher.split(/[|()^$]/).flatMap((part) => namesIn(part) ?? []);
  const isNamed = (name: string) =>
    name.toLowerCase() === subject.toLowerCase() ||
    findTool(name) === subject ||
    (name.startsWith("mcp__") && subject.startsWith(`${name}__`));
  if (names !== undefined) {
    return names.some(isNamed);
  }
  // An alias counts in a pattern too, as in `^(Grep|mcp__.*)$`.
  const spellings = [subject, ...words.filter((word) => findTool(word) === subject)];
  return spellings.some((spelling) => patternOf(matcher).test(spelling));
}
