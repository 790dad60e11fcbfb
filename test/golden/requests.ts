/** Records each request as what it adds to an earlier one, and says so when it is no mere extension. */
export class RequestLog {
  #earlier = [];
  #recording;

  constructor(recording) {
    this.#recording = recording;
  }

  add({ body, headers }) {
    const breakpoints = [];
    const { system, tools = [], messages, ...options } = withoutBreakpoints(body, "", breakpoints);
    const request = {
      options: { ...options, headers },
      parts: [
        ["tools", tools],
        ...(system === undefined ? [] : [["system", system]]),
        ...messages.map(({ role, ...message }) => [role, message]),
      ],
    };
    const { base, shared } = this.#closestTo(request);
    this.#recording.add(`request ${this.#relation(request, base, shared)}`);
    if (!Bun.deepEquals(request.options, this.#earlier.at(-1)?.options)) {
      this.#recording.add("  with", request.options);
    }
    for (const [role, part] of request.parts.slice(shared)) {
      this.#recording.add(`  + ${role}`, part);
    }
    if (breakpoints.length > 0) {
      this.#recording.add("  cache_control", breakpoints);
    }
    this.#earlier.push(request);
  }

  /** Among those that share the most, one that is extended whole, and else the latest. */
  #closestTo({ parts }) {
    const candidates = this.#earlier.map((base) => {
      const differs = base.parts.findIndex(
        (part, index) => JSON.stringify(part) !== JSON.stringify(parts[index]),
      );
      return { base, shared: differs < 0 ? base.parts.length : differs, whole: Number(differs < 0) };
    });
    candidates.sort((left, right) => left.shared - right.shared || left.whole - right.whole);
    return candidates.at(-1) ?? { shared: 0 };
  }

  #relation({ parts }, base, shared) {
    if (base === undefined) {
      return "is the first";
    }
    const back = this.#earlier.length - this.#earlier.indexOf(base);
    const name = back === 1 ? "the last" : `the one ${back} back`;
    if (shared === base.parts.length) {
      return `extends ${name}`;
    }
    const opens = !parts.some(([role]) => role === "assistant");
    return `${opens ? "STARTS AFRESH" : "IS NO EXTENSION"}: keeps ${shared} of the ${base.parts.length} parts of ${name}`;
  }
}

/** Anthropic's cache marks move with every request, and are no part of the prompt. */
function withoutBreakpoints(value, path, found) {
  if (Array.isArray(value)) {
    return value.map((item, index) => withoutBreakpoints(item, `${path}[${index}]`, found));
  }
  if (value === null || typeof value !== "object") {
    return value;
  }
  const { cache_control: mark, ...rest } = value;
  found.push(...(mark === undefined ? [] : [{ at: path, ...mark }]));
  return Object.fromEntries(
    Object.entries(rest).map(([key, item]) => [key, withoutBreakpoints(item, `${path}.${key}`, found)]),
  );
}
