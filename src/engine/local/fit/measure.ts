import { readFileSync } from "node:fs";
import { join } from "node:path";
import { writeAtomically } from "../../../os/atomic.ts";
import { type Library, asRequest } from "../native/library.ts";
import type { LoadOptions } from "../native/model.ts";
import { LARGEST_DEFAULT_WINDOW, type Measurement, type Need, SMALLEST_DEFAULT_WINDOW } from "./plan.ts";

/** Asks llama.cpp what the model would allocate. That reads its vocabulary twice, so the answer is kept. */
export function measure(library: Library, options: LoadOptions, home: string, identity: string): Measurement {
  const key = Bun.hash(JSON.stringify([identity, { ...options, path: "", threads: 0, window: 0 }])).toString(
    16,
  );
  const path = join(home, "engines", `need-${key}.json`);
  return recall(path) ?? keep(path, measureAfresh(library, options));
}

function recall(path: string): Measurement | undefined {
  try {
    const measurement = JSON.parse(readFileSync(path, "utf8")) as Measurement;
    const { trainedWindow, smallest, largest } = measurement;
    const figures = [
      trainedWindow,
      smallest.hostBytes,
      smallest.gpuBytes,
      largest.hostBytes,
      largest.gpuBytes,
    ];
    return figures.every(Number.isFinite) ? measurement : undefined;
  } catch {
    return undefined;
  }
}

function measureAfresh(library: Library, options: LoadOptions): Measurement {
  const at = (window: number) =>
    library.json<Need & { trainedWindow: number }>(
      library.calls.plank_measure(asRequest({ ...options, window })),
    );
  const { trainedWindow, ...smallest } = at(SMALLEST_DEFAULT_WINDOW);
  return { trainedWindow, smallest, largest: at(LARGEST_DEFAULT_WINDOW) };
}

function keep(path: string, measurement: Measurement): Measurement {
  try {
    writeAtomically(path, JSON.stringify(measurement));
  } catch {
    // The next start measures again.
  }
  return measurement;
}

export function addMeasurements(main: Measurement, other: Measurement): Measurement {
  const add = (left: Need, right: Need) => ({
    hostBytes: left.hostBytes + right.hostBytes,
    gpuBytes: left.gpuBytes + right.gpuBytes,
  });
  return { ...main, smallest: add(main.smallest, other.smallest), largest: add(main.largest, other.largest) };
}
