import { UsageError } from "../core/failure.ts";
import { singleQuoted } from "../core/text.ts";
import { type Flag, flags, needsValue } from "./flags.ts";

interface Command {
  name: string;
  summary: string;
  /** The words that may follow the name. */
  actions?: string[];
}

/** What can be offered as a flag's value: the lower-case words of its help form, files or folders. */
interface Offer {
  words: string[];
  paths?: "files" | "folders";
}

const writers = new Map([
  ["bash", bash],
  ["zsh", zsh],
  ["fish", fish],
]);

export function completionScript(shell: string, commands: Command[]): string {
  const write = writers.get(shell);
  if (write === undefined) {
    throw new UsageError(`Usage: plank completions ${[...writers.keys()].join("|")}`);
  }
  return `${write(commands).join("\n")}\n`;
}

function offerFor({ value = "" }: Flag): Offer {
  const forms = value.split("|");
  const words = forms.filter((form) => /^[a-z][a-z-]*$/.test(form));
  if (forms.includes("DIR")) {
    return { words, paths: "folders" };
  }
  return { words, paths: forms.includes("FILE") || forms.includes("PATH") ? "files" : undefined };
}

/** Written for bash 3.2, which macOS ships, and without the bash-completion package. */
function bash(commands: Command[]): string[] {
  const reply = (words: string[]) => `COMPREPLY=($(compgen -W ${singleQuoted(words.join(" "))} -- "$word"))`;
  const values = flags.filter(needsValue).map((flag) => {
    const { words, paths } = offerFor(flag);
    const action =
      paths === undefined ? reply(words) : `_plank_paths ${paths === "files" ? "-f" : "-d"} "$word"`;
    return `    ${flag.names.join("|")}) ${action}; return ;;`;
  });
  return [
    "_plank_paths() {",
    "  local path",
    '  while IFS= read -r path; do COMPREPLY+=("$path"); done < <(compgen "$1" -- "$2")',
    "}",
    "_plank() {",
    "  local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD-1]}",
    "  COMPREPLY=()",
    '  if [[ $word == = ]]; then word=""; elif [[ $previous == = ]]; then previous=${COMP_WORDS[COMP_CWORD-2]}; fi',
    '  case "$previous" in',
    ...values,
    "  esac",
    `  if [[ $word == -* ]]; then ${reply(flags.flatMap(({ names }) => names))}; return; fi`,
    '  case "$previous" in',
    ...commands.map(({ name, actions = [] }) => `    ${name}) ${reply(actions)} ;;`),
    `    *) [[ $COMP_CWORD != 1 ]] || ${reply(commands.map(({ name }) => name))} ;;`,
    "  esac",
    "}",
    "complete -o filenames -F _plank plank",
  ];
}

function zsh(commands: Command[]): string[] {
  const described = commands.map(({ name, summary }) => singleQuoted(`${name}:${summary}`));
  return [
    "#compdef plank",
    "_plank() {",
    "  local context state state_descr line",
    "  local -A opt_args",
    `  local -a subcommands=(${described.join(" ")})`,
    "  _arguments \\",
    ...flags.flatMap((flag) => flag.names.map((name) => `    ${singleQuoted(zshFlag(name, flag))} \\`)),
    "    '1: :->command' '2: :->action' && return",
    "  case $state:$line[1] in",
    "    command:*) _describe command subcommands ;;",
    ...commands.map(({ name, actions = [] }) => `    action:${name}) compadd -- ${actions.join(" ")} ;;`),
    "  esac",
    "}",
    'if [[ $funcstack[1] == _plank ]]; then _plank "$@"; else compdef _plank plank; fi',
  ];
}

function zshFlag(name: string, flag: Flag): string {
  const summary = `[${flag.summary.replaceAll(/[[\]\\]/g, "\\$&")}]`;
  if (!needsValue(flag)) {
    return name + summary;
  }
  const { words, paths } = offerFor(flag);
  const choices = words.length > 0 ? `(${words.join(" ")})` : " ";
  const action = paths === undefined ? choices : { files: "_files", folders: "_files -/" }[paths];
  return `${name}${name.startsWith("--") ? "=" : ""}${summary}:value:${action}`;
}

function fish(commands: Command[]): string[] {
  const rules = commands.flatMap(({ name, summary, actions = [] }) => {
    const pending = `__fish_seen_subcommand_from ${name}; and not __fish_seen_subcommand_from ${actions.join(" ")}`;
    const next =
      actions.length > 0 ? [`-n ${singleQuoted(pending)} -a ${singleQuoted(actions.join(" "))}`] : [];
    return [`-n __fish_use_subcommand -a ${name} -d ${singleQuoted(summary)}`, ...next];
  });
  return ["-f", ...rules, ...flags.map(fishFlag)].map((rule) => `complete -c plank ${rule}`);
}

function fishFlag(flag: Flag): string {
  const names = flag.names.map((name) => {
    return name.startsWith("--")
      ? `-l ${name.slice(2)}`
      : `${name.length === 2 ? "-s" : "-o"} ${name.slice(1)}`;
  });
  const { words, paths } = offerFor(flag);
  const offered = paths === "folders" ? "(__fish_complete_directories)" : words.join(" ");
  const value = paths === "files" ? "-r -F" : `-x -a ${singleQuoted(offered)}`;
  return [...names, ...(needsValue(flag) ? [value] : []), `-d ${singleQuoted(flag.summary)}`].join(" ");
}
