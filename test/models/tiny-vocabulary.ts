import { TOKEN_TYPES } from "./gguf-writer.ts";

export interface Special {
  text: string;
  /** A control token prints as nothing unless asked for; a user token always prints. */
  type: "control" | "user";
  role?: "bos" | "eos" | "eot" | "eom";
}

export const CHATML_SPECIALS: Special[] = [
  { text: "<|endoftext|>", type: "control" },
  { text: "<|im_start|>", type: "control" },
  { text: "<|im_end|>", type: "control", role: "eos" },
];

export const CHATML_TEMPLATE = [
  "{%- for message in messages -%}",
  "{{- '<|im_start|>' + message.role + '\\n' + message.content + '<|im_end|>\\n' -}}",
  "{%- endfor -%}",
  "{%- if add_generation_prompt -%}{{- '<|im_start|>assistant\\n' -}}{%- endif -%}",
].join("\n");

/**
 * Token `n` is byte `n`, and special `i` is token `256 + i`. With no merges, text costs a token a byte.
 * `pieces` come last. They can be sampled, but no text is tokenized into them.
 */
export function describeVocabulary(specials: Special[], template: string, pieces: Uint8Array[] = []) {
  const bytes = byteSpellings();
  const spelled = pieces.map((piece) => Array.from(piece, (byte) => bytes[byte]).join(""));
  const ids = Object.fromEntries(
    specials.flatMap(({ role }, index) => (role ? [[role, bytes.length + index]] : [])),
  );
  const end = ids.eos ?? ids.eot;
  if (end === undefined) {
    throw new Error('One of the specials needs the role "eos" or "eot".');
  }
  // Left unset, llama.cpp would take byte 11 for both.
  const roles = Object.entries({ bos: end, eos: end, ...ids });
  return {
    "tokenizer.ggml.model": "gpt2",
    "tokenizer.ggml.pre": "qwen2",
    "tokenizer.ggml.tokens": { string: [...bytes, ...specials.map(({ text }) => text), ...spelled] },
    "tokenizer.ggml.token_type": {
      i32: [
        ...bytes.map(() => TOKEN_TYPES.normal),
        ...specials.map(({ type }) => TOKEN_TYPES[type]),
        ...spelled.map(() => TOKEN_TYPES.normal),
      ],
    },
    "tokenizer.ggml.merges": { string: [] },
    ...Object.fromEntries(roles.map(([role, id]) => [`tokenizer.ggml.${role}_token_id`, id])),
    "tokenizer.ggml.add_bos_token": ids.bos !== undefined,
    ...(template === "" ? {} : { "tokenizer.chat_template": template }),
  };
}

/** GPT-2 spells a printable byte as itself, and the others as the code points from 256 up. */
export function byteSpellings(): string[] {
  let next = 256;
  return Array.from({ length: 256 }, (_, byte) => {
    const printable = (byte > 32 && byte < 127) || (byte > 160 && byte !== 173);
    return String.fromCodePoint(printable ? byte : next++);
  });
}
