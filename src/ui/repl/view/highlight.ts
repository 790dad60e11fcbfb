import { style } from "./style.ts";

const MOST_CONTEXT_CHARACTERS = 4000;

interface Highlighter {
  registered(language: string): boolean;
  highlight(language: string, code: string): { value: string };
}

/** Colours one code block a line at a time. */
export class CodeHighlighter {
  readonly #language: string;
  readonly #highlighter: Highlighter | undefined;
  /** The earlier lines that a string or comment may continue from. */
  #context = "";

  constructor(language: string) {
    this.#language = language.toLowerCase();
    if (style.isColorSupported && language !== "") {
      // The grammars are large, so they load at the first code block. Its lines cannot wait for an import.
      const { highlighter }: { highlighter: Highlighter } = require("./grammars.js");
      this.#highlighter = highlighter.registered(this.#language) ? highlighter : undefined;
    }
  }

  /** Colours a line that may still grow. */
  preview(line: string): string {
    if (this.#highlighter === undefined || line.length > MOST_CONTEXT_CHARACTERS) {
      return line;
    }
    const { value } = this.#highlighter.highlight(this.#language, this.#context + line);
    return value.slice(value.lastIndexOf("\n") + 1);
  }

  take(line: string): string {
    const coloured = this.preview(line);
    this.#context += `${line}\n`;
    // A space that comes back plain shows that no string or comment is open.
    if (this.#context.length > MOST_CONTEXT_CHARACTERS || this.preview(" ") === " ") {
      this.#context = "";
    }
    return coloured;
  }
}
