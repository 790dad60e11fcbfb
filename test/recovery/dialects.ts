const members = (args, write) => Object.entries(args).map(([key, value]) => write(key, value));
const qwen = (name, args) =>
  `<function=${name}>\n${members(args, (key, value) => `<parameter=${key}>\n${value}\n</parameter>\n`).join("")}</function>`;
const glm = (gap) => (name, args) =>
  `<tool_call>${name}${gap}${members(args, (key, value) => `<arg_key>${key}</arg_key>${gap}<arg_value>${value}</arg_value>${gap}`).join("")}</tool_call>`;
const json = JSON.stringify;

/** How each family's chat template writes a call whose arguments are all text. */
export const dialects = {
  Hermes: (name, args) => `<tool_call>\n${json({ name, arguments: args })}\n</tool_call>`,
  "Qwen XML": (name, args) => `<tool_call>\n${qwen(name, args)}\n</tool_call>`,
  "Qwen XML without its outer tag": qwen,
  "Qwen2.5-Coder": (name, args) => `<tools>\n${json({ name, arguments: args })}\n</tools>`,
  "Qwen2.5-Coder's other tag": (name, args) =>
    `<function_call>\n${json({ name, arguments: args })}\n</function_call>`,
  MiniMax: (name, args) =>
    `<minimax:tool_call>\n<invoke name="${name}">\n${members(args, (key, value) => `<parameter name="${key}">${value}</parameter>\n`).join("")}</invoke>\n</minimax:tool_call>`,
  "GLM 4.6": glm("\n"),
  "GLM 4.7": glm(""),
  Devstral: (name, args) => `[TOOL_CALLS]${name}[ARGS]${json(args)}`,
  "Mistral Small": (name, args) => `[TOOL_CALLS]${name}[CALL_ID]a1b2c3d4e[ARGS]${json(args)}`,
  "Mistral Nemo": (name, args) => `[TOOL_CALLS]${json([{ name, arguments: args, id: "a1b2c3d4e" }])}`,
  "gpt-oss": (name, args) =>
    `<|channel|>commentary to=functions.${name} <|constrain|>json<|message|>${json(args)}<|call|>`,
  "gpt-oss, recipient first": (name, args) =>
    `<|start|>assistant to=functions.${name}<|channel|>commentary json<|message|>${json(args)}<|call|>`,
  "Gemma 4": (name, args) =>
    `<|tool_call>call:${name}{${members(args, (key, value) => `${key}:<|"|>${value}<|"|>`).join(",")}}<tool_call|>`,
  "Llama 3": (name, args) => json({ name, parameters: args }),
  "Llama 3 with its tag": (name, args) => `<|python_tag|>${json({ name, parameters: args })}`,
  "Llama 3 function": (name, args) => `<function=${name}>${json(args)}</function>`,
};
