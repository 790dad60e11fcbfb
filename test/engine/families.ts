import { join } from "node:path";
import { llamaSource } from "../../native/toolchain/llama.ts";
import { tinyModel } from "../models/tiny.ts";

const control = (texts) => texts.split(" ").map((text) => ({ text, type: "control" }));
const userDefined = (texts) => texts.split(" ").map((text) => ({ text, type: "user" }));
const role = (name, text) => ({ text, type: "control", role: name });

const qwen = [
  role("eos", "<|im_end|>"),
  ...control("<|endoftext|> <|im_start|>"),
  ...userDefined("<tool_call> </tool_call> <tool_response> </tool_response> <think> </think>"),
];

/**
 * Each family's real template and markers, with replies written in its own syntax, up to the end token.
 * `call` edits a.py, replacing `x = "1"` with two indented lines. `answer` says "Done.".
 */
export const families = {
  qwen3: {
    template: "Qwen-Qwen3-0.6B",
    specials: qwen,
    call: '<think>\nFix it.\n</think>\n\n<tool_call>\n{"name": "edit", "arguments": {"path": "a.py", "old": "x = \\"1\\"", "new": "if y:\\n    x = 2"}}\n</tool_call>',
    answer: "<think>\nGood.\n</think>\n\nDone.",
  },
  "qwen3.5": {
    template: "Qwen3.5-4B",
    specials: qwen,
    call: 'Fix it.\n</think>\n\n<tool_call>\n<function=edit>\n<parameter=path>\na.py\n</parameter>\n<parameter=old>\nx = "1"\n</parameter>\n<parameter=new>\nif y:\n    x = 2\n</parameter>\n</function>\n</tool_call>',
    answer: "Good.\n</think>\n\nDone.",
  },
  gemma4: {
    template: "google-gemma-4-31B-it",
    specials: [
      role("bos", "<bos>"),
      role("eos", "<eos>"),
      ...control("<|tool> <tool|> <|think|> <|turn> <turn|>"),
      ...userDefined(
        '<|tool_call> <tool_call|> <|tool_response> <tool_response|> <|"|> <|channel> <channel|>',
      ),
    ],
    call: '<|channel>thought\nFix it.<channel|><|tool_call>call:edit{new:<|"|>if y:\n    x = 2<|"|>,old:<|"|>x = "1"<|"|>,path:<|"|>a.py<|"|>}<tool_call|>',
    answer: "Done.",
  },
  "gpt-oss": {
    template: "openai-gpt-oss-120b",
    specials: [
      role("eos", "<|return|>"),
      ...control("<|call|> <|end|> <|start|> <|channel|> <|message|> <|constrain|>"),
    ],
    call: '<|channel|>analysis<|message|>Fix it.<|end|><|start|>assistant<|channel|>commentary to=functions.edit <|constrain|>json<|message|>{"path":"a.py","old":"x = \\"1\\"","new":"if y:\\n    x = 2"}',
    answer: "<|channel|>analysis<|message|>Good.<|end|><|start|>assistant<|channel|>final<|message|>Done.",
  },
  glm: {
    template: "GLM-4.7-Flash",
    specials: [
      role("eos", "<|endoftext|>"),
      role("eot", "<|user|>"),
      role("eom", "<|observation|>"),
      ...control("[gMASK] <sop> <|system|> <|assistant|>"),
      ...userDefined("<think> </think> <tool_call> </tool_call> <tool_response> </tool_response>"),
      ...userDefined("<arg_key> </arg_key> <arg_value> </arg_value>"),
    ],
    call: 'Fix it.</think><tool_call>edit<arg_key>path</arg_key><arg_value>a.py</arg_value><arg_key>old</arg_key><arg_value>x = "1"</arg_value><arg_key>new</arg_key><arg_value>if y:\n    x = 2</arg_value></tool_call>',
    answer: "Good.</think>Done.",
  },
  devstral: {
    template: "unsloth-mistral-Devstral-Small-2507",
    specials: [
      role("bos", "<s>"),
      role("eos", "</s>"),
      ...control("[INST] [/INST] [SYSTEM_PROMPT] [/SYSTEM_PROMPT] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS]"),
      ...control("[TOOL_CALLS] [ARGS] [CALL_ID] [TOOL_RESULTS] [/TOOL_RESULTS]"),
    ],
    call: '[TOOL_CALLS]edit[ARGS]{"path": "a.py", "old": "x = \\"1\\"", "new": "if y:\\n    x = 2"}',
    answer: "Done.",
  },
  llama3: {
    template: "meta-llama-Llama-3.1-8B-Instruct",
    specials: [
      role("bos", "<|begin_of_text|>"),
      role("eos", "<|eot_id|>"),
      ...control("<|eom_id|> <|start_header_id|> <|end_header_id|> <|python_tag|>"),
    ],
    call: '{"name": "edit", "parameters": {"path": "a.py", "old": "x = \\"1\\"", "new": "if y:\\n    x = 2"}}',
    answer: "Done.",
  },
  plain: {
    specials: [role("eos", "<|im_end|>"), ...control("<|im_start|>")],
    call: '<tool_call>{"name": "edit", "arguments": {"path": "a.py", "old": "x = \\"1\\"", "new": "if y:\\n    x = 2"}}</tool_call>',
    answer: "Done.",
  },
};

export async function templateFolder() {
  return join(await llamaSource(), "models/templates");
}

export async function templateOf({ template }) {
  return template && Bun.file(join(await templateFolder(), `${template}.jinja`)).text();
}

/** A tiny random model that has the family's template and special tokens. */
export async function familyModel(family, kind = "dense") {
  return tinyModel({ kind, template: await templateOf(family), specials: family.specials });
}

const strings = (...names) => ({
  type: "object",
  properties: Object.fromEntries(names.map((name) => [name, { type: "string" }])),
  required: names,
});

export const editTool = {
  name: "edit",
  description: "Replace text.",
  parameters: strings("path", "old", "new"),
};

/** Every argument has few values, so that random weights under the grammar finish the call. */
export const switchTool = {
  name: "switch",
  description: "Turn the light on or off.",
  parameters: { type: "object", properties: { on: { type: "boolean" } }, required: ["on"] },
};
