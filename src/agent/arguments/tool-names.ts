import type { ToolSpec } from "../../core/conversation.ts";

/** What other agents call each tool. Models bring these names from their training. */
const ALIASES: Record<string, string> = {
  read: "read_file read_files read_many_files read_text_file view view_file open_file cat file_read",
  write: "write_file write_to_file create_file save_file file_write",
  edit: "edit_file multi_edit search_replace search_and_replace str_replace replace replace_in_file replace_string_in_file patch_file",
  delete: "delete_file remove_file rm",
  list: "ls list_dir list_directory list_files print_tree",
  glob: "search_files find find_files find_by_name file_search glob_file_search",
  search: "grep rg ripgrep grep_files grep_search search_text search_file_content",
  bash: "shell sh powershell terminal exec execute container.exec exec_command execute_command execute_bash local_shell shell_command run_command run_shell_command run_terminal_cmd run_in_terminal",
  bash_status: "bash_output read_background_output read_exec_output list_background_processes",
  bash_stop: "kill_background_process kill_shell kill_bash",
  run_python: "python",
  view_image: "read_image",
  web_search: "search_web google_search google_web_search",
  visit_page: "web_fetch fetch fetch_url read_url",
  task: "write_tasks update_plan todo_write",
  ask: "ask_user ask_user_question ask_followup_question question",
  agent: "delegate_task spawn_agent subagent",
  remember: "memory save_memory",
  search_project: "semantic_search codebase_search",
  lsp_diagnostics: "cargo_check_diagnostics get_diagnostics diagnostics",
  mcp_list_resources: "list_mcp_resources",
  mcp_read_resource: "read_mcp_resource",
  use_tool: "call_tool",
};

/** Spelt exactly so, another agent's name for one tool that would otherwise fold into another's. */
const FALSE_FRIENDS = new Map([["Task", "agent"]]);

/** The words of a gpt-oss header, which servers let into the name. */
const HEADER_WORDS = "assistant|commentary|analysis|final|json|code";

/** Ignores case, and what separates words. */
export function fold(name: string): string {
  return name.toLowerCase().replaceAll(/[\s._-]/g, "");
}

/** The one tool that `written` can mean. A real name always wins over an alias. */
export function findToolSpec(written: string, specs: ToolSpec[]): ToolSpec | undefined {
  for (const name of spellings(written)) {
    const exact = specs.find((spec) => spec.name === (FALSE_FRIENDS.get(name) ?? name));
    const folded = specs.filter((spec) => fold(spec.name) === fold(name));
    if (exact !== undefined || folded.length > 0) {
      return exact ?? (folded.length === 1 ? folded[0] : undefined);
    }
    const aliased = specs.find((spec) => isAlias(name, spec.name));
    if (aliased !== undefined) {
      return aliased;
    }
  }
  return undefined;
}

function isAlias(name: string, tool: string): boolean {
  return Object.hasOwn(ALIASES, tool) && (ALIASES[tool] ?? "").split(" ").map(fold).includes(fold(name));
}

/** From the name as written to the name with all framing gone. */
function spellings(written: string): string[] {
  const words = written
    .split(/<\|\w*\|?>|\bto=|[\s"'`()]/)
    .filter((word) => !new RegExp(`^(?:${HEADER_WORDS})?$`).test(word));
  const [word] = words;
  if (word === undefined || words.length > 1) {
    return [written];
  }
  const bare = word.replace(/^(?:functions?|tools?|default_api|repo_browser|call)[.:/]/, "");
  return [written, bare, bare.replace(new RegExp(`(?:${HEADER_WORDS})+$`), "")];
}
