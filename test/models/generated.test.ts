import { expect, test } from "bun:test";
import { gguf } from "@huggingface/gguf";
import { quantisedTensor } from "./gguf-writer.ts";
import { tinyModel } from "./tiny.ts";

test("an independent parser reads back what a tiny model was asked to hold", async () => {
  const specials = [
    { text: "<s>", type: "control", role: "bos" },
    { text: "<think>", type: "user" },
    { text: "</s>", type: "control", role: "eos" },
  ];
  const path = await tinyModel({ kind: "hybrid", mtp: true, specials, template: "é", contextLength: 512 });
  const { metadata, tensorInfos } = await gguf(path, { allowLocalFile: true });
  expect(metadata).toMatchObject({
    "qwen35.context_length": 512,
    "qwen35.nextn_predict_layers": 1,
    "tokenizer.chat_template": "é",
    "tokenizer.ggml.bos_token_id": 256,
    "tokenizer.ggml.eos_token_id": 258,
    "tokenizer.ggml.add_bos_token": true,
  });
  expect(metadata["tokenizer.ggml.tokens"].slice(32, 34)).toEqual(["Ġ", "!"]);
  expect(metadata["tokenizer.ggml.token_type"].slice(255)).toEqual([1, 3, 4, 3]);
  expect(tensorInfos.find(({ name }) => name === "blk.2.nextn.eh_proj.weight").shape).toEqual([128n, 64n]);
});

test("the seed decides the weights", async () => {
  const digest = async (options) => Bun.hash(await Bun.file(await tinyModel(options)).bytes());
  expect(await digest({ kind: "dense", seed: 1 })).toBe(await digest({ kind: "dense" }));
  expect(await digest({ kind: "dense", seed: 2 })).not.toBe(await digest({ kind: "dense" }));
});

test("Q8_0 scales a block to 127 and rounds halves away from zero", () => {
  const values = new Float32Array(32);
  values.set([-254, 5, -5]);
  const { data } = quantisedTensor("t", [32], values);
  expect(new Float16Array(data.buffer)[0]).toBe(2);
  expect([...new Int8Array(data.buffer, 2, 4)]).toEqual([-127, 3, -3, 0]);
});
