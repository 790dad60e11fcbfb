// A tiny GGUF whose weights say given replies, in order, under a family's real chat template. plank loads it like any
// model, so a scenario passes through the executable's template, grammar, sampler, parser and cache in about a second.
// It shows whether plank can carry what a capable model would say, and nothing about what a model would choose.
//
// The script is cut into pieces, each a token that no prompt can produce, numbered in order. The one attention layer finds
// the highest number in the context: that is the model's place. The feed-forward layer maps the place and the current token
// to the next token. So the place lives in the KV cache, and a conversation rendered afresh from text starts again.
import { createHash } from "node:crypto";
import { join } from "node:path";
import { cached, fingerprint } from "../../native/toolchain/cache.ts";
import { families, templateOf } from "../engine/families.ts";
import { encodeGguf, floatTensor } from "./gguf-writer.ts";
import { type Line, cutScript } from "./reciter-script.ts";
import { describeVocabulary } from "./tiny-vocabulary.ts";

export { RECITED_FAMILIES, cue, orElse, sayer } from "./reciter-script.ts";

const GENERATOR = ["reciter.ts", "reciter-script.ts", "tiny-vocabulary.ts", "../engine/families.ts"];

/** The path of a model that says `lines`. `metadata` is added to its own, as to give it a real model's name. */
export async function reciter(family: string, lines: Line[], metadata = {}): Promise<string> {
  const sources = GENERATOR.map((name) => join(import.meta.dir, name));
  const key = await fingerprint(sources, JSON.stringify([family, lines, metadata]));
  const folder = await cached(`reciter-${key}`, async (scratch) => {
    const script = cutScript(families[family], lines);
    const { shape, tensors } = weigh(script);
    const vocabulary = describeVocabulary(script.specials, await templateOf(families[family]), script.pieces);
    const header = { "general.architecture": "llama", "general.name": "Reciter", ...shape, ...vocabulary };
    await Bun.write(join(scratch, "reciter.gguf"), encodeGguf({ ...header, ...metadata }, tensors));
  });
  return join(folder, "reciter.gguf");
}

/** Enough for every token, and for every place that a half-precision key holds exactly. */
const BITS = 12;
const MOST_PLACES = 2048;
/** Random codes of this length overlap by less than 0.4, which leaves room to rank a second and a third choice. */
const CODE = 256;
const CHOICES = { first: 1, second: 0.75, end: 0.5 };
const HEAD = 64;

// The residual stream. A large constant steadies the norms, so that they change nothing.
const LARGE = 1000;
const CONSTANT = 0;
const NUMBER = 1;
const TOKEN = 2;
const OWN_PLACE = TOKEN + BITS;
const PLACE = OWN_PLACE + BITS;
const CHOSEN = 64;
const WIDTH = CHOSEN + CODE;

function weigh({ size, places, steps, end }) {
  if (places.size >= MOST_PLACES) {
    throw new Error(`A script can have ${MOST_PLACES} pieces.`);
  }
  const shapes = {
    token_embd: [WIDTH, size],
    output: [WIDTH, size],
    "blk.0.attn_q": [WIDTH, HEAD],
    "blk.0.attn_k": [WIDTH, HEAD],
    "blk.0.attn_v": [WIDTH, HEAD],
    "blk.0.attn_output": [HEAD, WIDTH],
    "blk.0.ffn_gate": [WIDTH, steps.length],
    "blk.0.ffn_up": [WIDTH, steps.length],
    "blk.0.ffn_down": [steps.length, WIDTH],
  };
  const data = Object.fromEntries(
    Object.entries(shapes).map(([name, [inputs, outputs]]) => [name, new Float32Array(inputs * outputs)]),
  );
  const link = (name, from, to, weight) => (data[name][to * shapes[name][0] + from] += weight);
  linkTokens(link, size, places, end);
  linkAttention(link);
  linkSteps(link, steps);
  const steady = new Float32Array(WIDTH).fill(LARGE / Math.sqrt(WIDTH));
  const tensors = [
    ...Object.keys(shapes).map((name) => floatTensor(`${name}.weight`, shapes[name], data[name])),
    ...["output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"].map((name) =>
      floatTensor(`${name}.weight`, [WIDTH], steady),
    ),
  ];
  const shape = {
    "llama.context_length": 131_072,
    "llama.block_count": 1,
    "llama.embedding_length": WIDTH,
    "llama.feed_forward_length": steps.length,
    "llama.attention.head_count": 1,
    "llama.attention.key_length": HEAD,
    "llama.attention.value_length": HEAD,
    "llama.attention.layer_norm_rms_epsilon": { f32: 1e-6 },
    "llama.rope.dimension_count": HEAD,
    "llama.rope.freq_base": { f32: 1e30 },
  };
  return { shape, tensors };
}

function linkTokens(link, size, places, end) {
  const sharpness = 200;
  for (let token = 0; token < size; token++) {
    const place = places.get(token) ?? 0;
    link("token_embd", CONSTANT, token, LARGE);
    link("token_embd", NUMBER, token, place / LARGE);
    bitsOf(token).forEach((bit, index) => link("token_embd", TOKEN + index, token, bit));
    bitsOf(place).forEach((bit, index) => link("token_embd", OWN_PLACE + index, token, bit));
    codeOf(token).forEach((sign, index) => link("output", CHOSEN + index, token, (sign * sharpness) / CODE));
  }
  link("output", CONSTANT, end, (CHOICES.end * sharpness) / LARGE);
}

/** With so large a base, a head's last dimension does not rotate, so a score depends on the place alone. */
function linkAttention(link) {
  link("blk.0.attn_q", CONSTANT, HEAD - 1, (30 * Math.sqrt(HEAD)) / LARGE);
  link("blk.0.attn_k", NUMBER, HEAD - 1, LARGE);
  for (let index = 0; index < BITS; index++) {
    link("blk.0.attn_v", OWN_PLACE + index, index, 1);
    link("blk.0.attn_output", index, PLACE + index, 1);
  }
}

/** One unit for each step. Its gate opens only when every bit of the place, and of the token if it names one, matches. */
function linkSteps(link, steps) {
  const open = 20;
  const match = (unit, start, number) =>
    bitsOf(number).forEach((bit, index) => {
      link("blk.0.ffn_gate", start + index, unit, (bit ? 2 : -2) * open);
      link("blk.0.ffn_gate", CONSTANT, unit, (-2 * open * bit) / LARGE);
    });
  const choose = (unit, { next, second }, sign) => {
    const ranked = [[next, CHOICES.first], ...(second === undefined ? [] : [[second, CHOICES.second]])];
    for (const [token, weight] of ranked) {
      codeOf(token).forEach((value, at) => link("blk.0.ffn_down", unit, CHOSEN + at, sign * weight * value));
    }
  };
  for (const [unit, step] of steps.entries()) {
    link("blk.0.ffn_gate", CONSTANT, unit, open / LARGE);
    link("blk.0.ffn_up", CONSTANT, unit, 1 / open / LARGE);
    match(unit, PLACE, step.place);
    choose(unit, step, 1);
    if (step.after !== undefined) {
      match(unit, TOKEN, step.after);
      // The step that opens the next reply names no token, so it fires too, and has to be taken back.
      const opener = steps.find(({ place, after }) => place === step.place && after === undefined);
      if (opener) {
        choose(unit, opener, -1);
      }
    }
  }
}

function bitsOf(number: number): number[] {
  return Array.from({ length: BITS }, (_, index) => (number >> index) & 1);
}

function codeOf(token: number): number[] {
  const noise = createHash("shake256", { outputLength: CODE }).update(String(token)).digest();
  return Array.from(noise, (byte) => (byte & 1 ? 1 : -1));
}
