import { existsSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { Failure, describeError } from "../../../core/failure.ts";
import type { EngineOptions } from "../protocol.ts";

const GPU_BACKEND = /^libggml-(metal|vulkan)/;
const CPU_FOLDER = "cpu-only";

export function wantsGpu({ backend, gpuLayers }: Pick<EngineOptions, "backend" | "gpuLayers">): boolean {
  return backend !== "cpu" && gpuLayers !== 0;
}

/**
 * The folder to load the libraries from. ggml starts every backend that it finds there, and a GPU's
 * driver can crash as it starts, so the CPU gets a folder of links to all the others.
 */
export function libraryFolder(unpacked: string, gpu: boolean): string {
  if (gpu) {
    return unpacked;
  }
  const folder = join(unpacked, CPU_FOLDER);
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    for (const name of readdirSync(unpacked)) {
      if (name !== CPU_FOLDER && !GPU_BACKEND.test(name)) {
        link(join("..", name), join(folder, name));
      }
    }
  } catch (error) {
    throw new Failure(`Cannot link the engine's libraries into ${folder}: ${describeError(error)}`);
  }
  return folder;
}

function link(target: string, path: string): void {
  try {
    symlinkSync(target, path);
  } catch (error) {
    // An earlier start has made it, or another plank just now.
    if (!existsSync(path)) {
      throw error;
    }
  }
}
