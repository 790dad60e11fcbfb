/** Room for every built-in tool. Servers may add thousands. */
const MOST_NAMES = 60;

/** Tool names for the model to read. */
export function listToolNames(names: string[]): string {
  const rest = names.length > MOST_NAMES ? ` and ${names.length - MOST_NAMES} more` : "";
  return names.slice(0, MOST_NAMES).join(", ") + rest;
}
