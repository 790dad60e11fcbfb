import { flags } from "./flags.ts";
import { subcommands } from "./subcommands.ts";

const COLUMN = 36;

export function helpText(): string {
  const groups = [...Map.groupBy(flags, (flag) => flag.group)].map(([name, members]) => {
    const rows = members.map(({ names, value, summary }) =>
      row(`${names.join(", ")} ${value ?? ""}`, summary),
    );
    return [`${name}:`, ...rows].join("\n");
  });
  const commands = subcommands.map(({ name, usage, summary }) =>
    row(`plank ${name} ${usage ?? ""}`, summary),
  );
  return ["Usage: plank [flags]", ["Commands:", ...commands].join("\n"), ...groups].join("\n\n");
}

function row(form: string, summary: string): string {
  const gap = form.length < COLUMN ? "" : `\n  ${"".padEnd(COLUMN)}`;
  return `  ${form.trimEnd().padEnd(COLUMN)}${gap}${summary}`;
}
