/** Timings, and hashes of texts that hold a path or a time. */
const MEASURED = /^(first_?token_?ms|tokens_?per_?second|mark|key)$/i;
/** Facts of the file system, which some do not keep at all. */
const LEFT_OUT = /^(inode|born)$/;
const CALL_ID = /^(id|callId|toolCallId|tool_call_id|tool_use_id)$/;
/** The model reads these, or a hook does, in the order written. Elsewhere the order of keys means nothing. */
const ORDERED = /^(arguments|input|tool_input|parameters|input_schema|schema)$/;
const SHORTEST_REPEAT = 60;
const LONGEST_LINE = 300;

const digest = (text) => Bun.CryptoHasher.hash("sha256", text, "hex").slice(0, 6);

/**
 * Turns what a scenario saw into text. A value takes one line, and a text of several lines follows it behind bars.
 * A long text is given once, with a digest by which it is named from then on. `known` names what all scenarios share.
 */
export class Recording {
  #lines = [];
  #given = new Set();
  #normalise;
  #known;
  #systemLines;

  constructor(normalise, known = new Map()) {
    this.#normalise = normalise;
    this.#known = known;
    const [system = '""'] = [...known].find(([, name]) => name === "<system prompt>") ?? [];
    this.#systemLines = normalise(JSON.parse(system)).split("\n");
  }

  heading(text) {
    this.#lines.push("", this.#normalise(text).replaceAll("\n", "\\n").slice(0, LONGEST_LINE));
  }

  add(label, value) {
    const blocks = [];
    const head = this.#normalise(label);
    const shown = value === undefined ? "" : this.#show(value, blocks, false);
    this.#lines.push(`${head} ${shown.replace(/^\{(.*)\}$/s, "$1")}`.trimEnd(), ...blocks);
  }

  toString() {
    return `${this.#lines.join("\n").trimStart()}\n`;
  }

  #show(value, blocks, ordered) {
    const name = this.#known.get(JSON.stringify(value));
    if (name !== undefined) {
      return name;
    }
    if (typeof value === "string") {
      return this.#showText(this.#normalise(value), blocks);
    }
    if (Array.isArray(value)) {
      return `[${value.map((item) => this.#show(item, blocks, ordered)).join(", ")}]`;
    }
    if (value === null || typeof value !== "object") {
      return JSON.stringify(value);
    }
    const keys = Object.keys(value).filter((key) => value[key] !== undefined && !LEFT_OUT.test(key));
    const fields = (ordered ? keys : keys.sort()).map((key) =>
      MEASURED.test(key)
        ? `${key}=…`
        : `${key}=${this.#show(this.#readable(key, value[key]), blocks, ordered || ORDERED.test(key))}`,
    );
    return `{${fields.join(" ")}}`;
  }

  #readable(key, value) {
    if (CALL_ID.test(key) && typeof value === "string") {
      return this.#normalise(`call id ${value}`).replace("call id ", "");
    }
    // A local model's prompt is stored as tokens, and those of a reciting model are bytes.
    if (key === "framed") {
      const bytes = value.flatMap((token) => (token < 256 ? token : [...Buffer.from(`<${token}>`)]));
      return Buffer.from(bytes).toString();
    }
    return value;
  }

  #showText(whole, blocks) {
    const text = this.#withNames(whole);
    if (text.length < SHORTEST_REPEAT) {
      return JSON.stringify(text);
    }
    const name = `#${digest(text)}`;
    if (this.#given.has(text)) {
      return name;
    }
    this.#given.add(text);
    if (!text.includes("\n") && text.length < LONGEST_LINE) {
      return name + JSON.stringify(text);
    }
    const lines = abridge(text.split("\n")).map((line) => `  |${line && " "}${visible(line)}`);
    blocks.push(...(blocks.length > 0 ? [`  ${name}:`] : []), ...lines);
    return `${name}:`;
  }

  /** Names the stretches that a text shares with the default system prompt, as one with another tool does. */
  #withNames(text) {
    const lines = text.split("\n");
    const places = lines.map((line) => (line === "" ? -1 : this.#systemLines.indexOf(line)));
    const shown = [];
    for (let start = 0, end = 1; start < lines.length; start = end++) {
      while (places[start] >= 0 && places[end] === places[end - 1] + 1) {
        end += 1;
      }
      const name = `<system prompt, lines ${places[start] + 1}-${places[end - 1] + 1}>`;
      shown.push(end - start > 1 ? name : lines[start]);
    }
    return shown.join("\n");
  }
}

/** Scenarios make long outputs from the word "filler". The digest of the whole still holds what is left out here. */
function abridge(lines) {
  const isFiller = (index) => lines[index]?.includes("filler") ?? false;
  return lines.flatMap((line, index) => {
    if (!isFiller(index - 1) || !isFiller(index) || !isFiller(index + 1)) {
      return [line.replaceAll(/(filler ){5,}/g, (run) => `<filler ×${run.length / 7}> `)];
    }
    return isFiller(index - 2) ? [] : ["⋮"];
  });
}

function visible(line) {
  return line.replaceAll(/[^\P{Cc}\t]/gu, (control) => JSON.stringify(control).slice(1, -1));
}
