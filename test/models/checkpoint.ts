/** Gives one of a checkpoint's files by name. */
export type ReadFile = (file: string) => Promise<Buffer>;

export function repositoryFiles(repository: string): ReadFile {
  return async (file) => {
    const endpoint = process.env.HF_ENDPOINT || "https://huggingface.co";
    const response = await fetch(`${endpoint}/${repository}/resolve/main/${file}`);
    if (!response.ok) {
      throw new Error(`${file} is not served (HTTP ${response.status}).`);
    }
    return Buffer.from(await response.arrayBuffer());
  };
}

export async function readJson(read: ReadFile, file: string) {
  return JSON.parse((await read(file)).toString());
}

/** Each tensor of a safetensors file. `shape` is in PyTorch's order, and the values are decoded when asked for. */
export function readSafetensors(file: Buffer): { name: string; shape: number[]; values(): Float32Array }[] {
  const dataStart = 8 + Number(file.readBigUInt64LE(0));
  const { __metadata__: _, ...entries } = JSON.parse(file.toString("utf8", 8, dataStart));
  return Object.entries(entries).map(([name, { dtype, shape, data_offsets: offsets }]) => ({
    name,
    shape,
    values: () => decode(dtype, file.subarray(dataStart + offsets[0], dataStart + offsets[1])),
  }));
}

function decode(type: string, bytes: Buffer): Float32Array {
  if (type === "F32") {
    return new Float32Array(Uint8Array.from(bytes).buffer);
  }
  if (type !== "BF16") {
    throw new Error(`The checkpoint has a tensor of ${type}, and only F32 and BF16 are converted.`);
  }
  // A bfloat16 is the top half of a float32.
  const bits = new Uint32Array(bytes.length / 2);
  for (let index = 0; index < bits.length; index++) {
    bits[index] = (bytes[2 * index] << 16) | (bytes[2 * index + 1] << 24);
  }
  return new Float32Array(bits.buffer);
}
