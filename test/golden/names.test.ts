import { runJson } from "../support/plank.ts";
import { calls, scenario } from "./scenario.ts";

// These lists are copies on purpose: they are what a model may rely on, wherever plank keeps its own.
const TOOL_ALIASES = `
  read_file read_files read_many_files read_text_file view view_file open_file cat file_read write_file
  write_to_file create_file save_file file_write edit_file multi_edit search_replace search_and_replace str_replace
  replace replace_in_file replace_string_in_file patch_file delete_file remove_file rm ls list_dir
  list_directory list_files search_files find find_files find_by_name file_search glob_file_search grep
  rg ripgrep grep_files grep_search search_text search_file_content shell sh powershell terminal exec
  execute container.exec exec_command execute_command execute_bash local_shell shell_command run_command
  run_shell_command run_terminal_cmd run_in_terminal bash_output read_background_output read_exec_output
  list_background_processes kill_background_process kill_shell kill_bash python read_image search_web
  google_search google_web_search web_fetch fetch fetch_url read_url write_tasks update_plan todo_write
  ask_user ask_user_question ask_followup_question question delegate_task spawn_agent subagent memory
  save_memory semantic_search codebase_search cargo_check_diagnostics get_diagnostics diagnostics
  list_mcp_resources read_mcp_resource call_tool
`
  .trim()
  .split(/\s+/);

const ARGUMENT_ALIASES = {
  path: "file file_path file_name target_file absolute_path relative_path dir dir_path directory target_directory folder",
  paths: "files file_paths",
  content: "text contents file_text file_content body",
  old: "old_string old_str old_text old_content search find",
  new: "new_string new_str new_text new_content replace replacement",
  all: "replace_all",
  start_line: "offset start line_start from_line",
  max_lines: "limit lines count num_lines line_count",
  count: "lines max_lines limit",
  query: "pattern q text search search_term search_query",
  pattern: "glob glob_pattern query",
  glob: "include include_pattern file_pattern",
  regex: "is_regex is_regexp use_regex",
  context: "context_lines -C",
  command: "cmd script shell_command command_line",
  timeout_sec: "timeout timeout_secs timeout_seconds",
  timeout: "timeout_sec",
  background: "run_in_background is_background",
  job: "job_id id bash_id shell_id",
  script: "code",
  patch: "input diff",
  url: "uri link",
  text: "content fact",
  task: "task_prompt prompt message",
  tasks: "plan todos",
  files: "files_to_include",
  name: "skill profile subagent_type agent_type",
  target: "id agent agent_id name",
  targets: "target id ids agent agents agent_id agent_ids name",
  input: "message text",
  options: "choices",
  multi: "multi_select multiple",
};

const SPELLINGS = [
  "Read",
  "functions.read",
  "read<|channel|>commentary",
  "Task",
  "task",
  "TodoWrite",
  "WebFetch",
  "enter_plan_mode",
];

/** A valid call of each tool that has an argument with other names. */
const VALID = [
  ["read", { path: "a", start_line: 2, max_lines: 3 }],
  ["read", { paths: ["a"] }],
  ["write", { path: "a", content: "b" }],
  ["edit", { path: "a", old: "b", new: "c", all: true }],
  ["more", { count: 2 }],
  ["search", { query: "a", glob: "b", regex: true, context: 1 }],
  ["glob", { pattern: "a" }],
  ["bash", { command: "true", timeout_sec: 5, background: true }],
  ["bash_status", { job: 1 }],
  ["run_python", { script: "pass", timeout: 5 }],
  ["apply_patch", { patch: "a" }],
  ["visit_page", { url: "nowhere" }],
  ["remember", { text: "a" }],
  ["task", { op: "set", tasks: ["a"] }],
  ["agent", { task: "a", files: ["b"], name: "explore" }],
  ["send_input", { target: "a", input: "b" }],
  ["wait_agent", { targets: ["a"] }],
  ["ask", { question: "a", options: ["b", "c"], multi: true }],
];

const IDIOMS = [
  ["bash", { command: ["bash", "-lc", "echo a"], workdir: ".", timeout_ms: 5000 }],
  ["bash", { cmd: ["echo", "it's", "a b"], timeout: 20_000 }],
  ["bash", { command: "true", workdir: "src" }],
  ["bash", { command: "true", cmd: "false" }],
  ["bash", { command: "true", description: "Nothing", extra: null, max_output_tokens: 5 }],
  ["bash_status", { job: "1", wait_ms: 500 }],
  ["read", { path: ["a", "b"] }],
  ["read", { path: "a", offset: "2", end_line: 5, encoding: "UTF-8" }],
  ["read", { arguments: { filePath: "a" } }],
  ["read", "{path: 'a', /* b */ start_line: 2,}"],
  ["read", '{"path": "a", "start_line": ...}'],
  ["read", '{"path": "a'],
  ["search", '{"query": "\\d+", "-i": True}'],
  ["search", { query: "a", ignore_case: true }],
  ["write", { path: "a.json", content: [1] }],
  ["write", { path: "a.json", content: { b: 1 } }],
  ["write", { path: "a", content: "b", append: true }],
  ["TodoWrite", { todos: [{ content: "a", status: "done", activeForm: "b" }], merge: false }],
  ["update_plan", { plan: [{ step: "a", status: "in_progress" }] }],
  ["task", { prompt: "a", subagent_type: "explore", description: "b" }],
  [
    "AskUserQuestion",
    { questions: [{ question: "a", header: "b", options: [{ label: "c" }, { label: "d" }] }] },
  ],
];

const settings = { "tools.applyPatch": true, "lsp.enabled": true, "agent.loopGuard": false };
const files = {
  "../home/.plank/.mcp.json": '{"mcpServers":{"absent":{"command":"no-such-program"}}}',
  ".plank/skills/nothing/SKILL.md": `---\ndisallowed-tools: ${Object.keys(Object.fromEntries(VALID)).join(", ")}\n---\nWait.\n`,
};

/** One line for each call: what was sent, and how plank read it. The skill keeps every valid call from running. */
async function resolve(stage, list, describe) {
  stage.model.will([calls(...list), "Done."]);
  const run = await runJson(stage.space, [...stage.model.args, "--no-session", "-c", "1024k"], ["$nothing"]);
  for (const [index, sent] of list.entries()) {
    const named = (event) => event.id === run.results[index].id;
    stage.recording.add(...describe(sent, run.calls.find(named), run.results[index]));
  }
}

scenario("tool-names", { settings, files }, (stage) =>
  resolve(
    stage,
    [...TOOL_ALIASES, ...SPELLINGS].map((name) => [name, { no_such_argument: 1 }]),
    ([name], _call, result) => [`${name} →`, result.text],
  ),
);

scenario("argument-names", { settings, files }, (stage) => {
  const renamed = VALID.flatMap(([tool, args]) =>
    Object.entries(args).flatMap(([key, value]) =>
      (ARGUMENT_ALIASES[key]?.split(" ") ?? []).map((alias) => [
        tool,
        { ...args, [key]: undefined, [alias]: value },
      ]),
    ),
  );
  return resolve(stage, [...renamed, ...IDIOMS], ([name, args], call, { text }) => [
    `${name} ${JSON.stringify(args)} →`,
    /skill/.test(text) ? { [call.name]: call.arguments } : text,
  ]);
});
