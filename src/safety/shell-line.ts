/** One word of a command, without its quotes. */
export interface Word {
  text: string;
  /** How much of `text` is certain, when the shell will expand the rest. */
  certain?: number;
}

interface SimpleCommand {
  words: Word[];
  /** It redirects output into a file. */
  writesFile: boolean;
  /** It redirects its input, or a parenthesis follows it, as in a subshell or a function's definition. */
  intricate?: boolean;
}

/** Every simple command in a shell line, those in substitutions too. Undefined when that cannot be told. */
export function splitCommands(line: string): SimpleCommand[] | undefined {
  const commands: SimpleCommand[] = [];
  try {
    new Scanner(line, commands, 0).list(false);
    return commands;
  } catch (error) {
    if (error instanceof Unreadable) {
      return undefined;
    }
    throw error;
  }
}

class Unreadable extends Error {}

const DEEPEST_NESTING = 32;
const BLANKS = /(?:[ \t]|\\\n)+|#[^\n]*/y;
const REDIRECTION = /(?:\d*(?:<<<|<<-?|<>|<&|>&|>>|>\||[<>](?!\())|&>>?)[ \t]*/y;
const PLAIN = /[^ \t\n;&|<>()'"`$\\*?[{]+/y;

class Scanner {
  readonly #text: string;
  readonly #commands: SimpleCommand[];
  #hereDocuments: { end: string; expands: boolean; indented: boolean }[] = [];
  #depth: number;
  #at = 0;

  constructor(text: string, commands: SimpleCommand[], depth: number) {
    this.#text = text;
    this.#commands = commands;
    this.#depth = depth;
  }

  /** Reads commands up to a closing parenthesis, or to the end. */
  list(parenthesised: boolean): void {
    for (;;) {
      this.#simpleCommand();
      const operator = this.#text[this.#at++];
      if (operator === undefined || operator === ")") {
        expect(parenthesised === (operator === ")") && this.#hereDocuments.length === 0);
        return;
      }
      if (operator === "(") {
        this.#group();
      } else if (operator === "\n") {
        this.#hereDocumentBodies();
      }
    }
  }

  #simpleCommand(): void {
    const command: SimpleCommand = { words: [], writesFile: false };
    while (this.#at < this.#text.length) {
      const redirection = this.#take(REDIRECTION);
      if (redirection !== undefined) {
        this.#redirect(redirection.trim(), command);
      } else if (this.#take(BLANKS) === undefined) {
        if (this.#sees(/[\n;&|()]/y)) {
          break;
        }
        command.words.push(this.#word());
      }
    }
    if (this.#sees(/\(/y)) {
      command.intricate = true;
    }
    if (command.words.length > 0 || command.writesFile || command.intricate) {
      this.#commands.push(command);
    }
  }

  #redirect(operator: string, command: SimpleCommand): void {
    const start = this.#at;
    const { text } = this.#word();
    if (operator.includes("<") && text !== "/dev/null") {
      command.intricate = true;
    }
    if (/^\d*<<-?$/.test(operator)) {
      const expands = !/['"\\]/.test(this.#text.slice(start, this.#at));
      this.#hereDocuments.push({ end: text, expands, indented: operator.endsWith("-") });
    } else if (operator.includes(">")) {
      command.writesFile ||= text !== "/dev/null" && !(operator.endsWith("&") && /^(\d+|-)$/.test(text));
    }
  }

  #word(): Word {
    const word: Word = { text: "" };
    const first = this.#at;
    while (this.#at < this.#text.length && !this.#sees(/[ \t\n;&|()]|[<>](?!\()/y)) {
      const start = this.#at;
      if (this.#take(/[<>]\(/y) !== undefined) {
        this.#nested(() => this.list(true));
        this.#addUncertain(word, start);
      } else if (this.#take(/\$'(?:[^'\\]|\\.)*'|\$(?=")|[*?]|[[{](?![ \t\n[}])/sy) !== undefined) {
        this.#addUncertain(word, start);
      } else if (this.#take(/'/y) !== undefined) {
        const quoted = this.#take(/[^']*'/y);
        expect(quoted !== undefined);
        word.text += quoted.slice(0, -1);
      } else if (this.#take(/"/y) !== undefined) {
        this.#expandable(word, '"');
      } else if (!this.#expansion(word)) {
        word.text +=
          this.#take(PLAIN) ?? this.#take(/\\./sy)?.slice(1).replace("\n", "") ?? this.#text[this.#at++];
      }
    }
    expect(this.#at > first);
    return word;
  }

  /** Reads text in which only `$` and backticks are special, up to `closing` or, without one, to the end. */
  #expandable(word: Word, closing: string | undefined): void {
    while (this.#text[this.#at] !== closing) {
      expect(this.#at < this.#text.length);
      if (!this.#expansion(word)) {
        word.text +=
          this.#take(/\\[$`"\\\n]/y)
            ?.slice(1)
            .replace("\n", "") ?? this.#text[this.#at++];
      }
    }
    this.#at += 1;
  }

  #expansion(word: Word): boolean {
    const start = this.#at;
    const opening = this.#take(/\$[({]|\$(?:\w+|[@*#?!$[-])|`/y);
    if (opening === undefined) {
      return false;
    }
    if (opening === "$(") {
      this.#group();
    } else if (opening === "${") {
      this.#nested(() => this.#parameter());
    } else if (opening === "`") {
      const inner = this.#take(/(?:[^`\\]|\\.)*`/sy);
      expect(inner !== undefined);
      this.#nested(() => this.#scanner(inner.slice(0, -1).replaceAll(/\\([$`\\])/g, "$1")).list(false));
    }
    this.#addUncertain(word, start);
    return true;
  }

  /** Follows an opening parenthesis: a subshell or, after a second one, arithmetic. */
  #group(): void {
    if (this.#take(/\(/y) === undefined) {
      this.#nested(() => this.list(true));
      return;
    }
    for (let open = 1; open > 0;) {
      if (!this.#expansion({ text: "" })) {
        const character = this.#text[this.#at++];
        expect(character !== undefined && !`'"\\`.includes(character));
        open += Number(character === "(") - Number(character === ")");
      }
    }
    expect(this.#take(/\)/y) !== undefined);
  }

  /** What a quote means inside `${…}` depends on the shell and on the quotes around it. */
  #parameter(): void {
    expect(!this.#sees(/[\s|]/y));
    while (this.#take(/\}/y) === undefined) {
      if (!this.#expansion({ text: "" })) {
        expect(this.#take(/\\.|[^'"(]/sy) !== undefined);
      }
    }
  }

  #hereDocumentBodies(): void {
    for (const { end, expands, indented } of this.#hereDocuments.splice(0)) {
      const body: string[] = [];
      for (;;) {
        const line = this.#take(/[^\n]*\n|[^\n]+/y)?.replace(/\n$/, "");
        expect(line !== undefined);
        if ((indented ? line.replace(/^\t+/, "") : line) === end) {
          break;
        }
        // A continued line could join up to spell the end marker.
        expect(!expands || !line.endsWith("\\"));
        body.push(line);
      }
      if (expands) {
        this.#scanner(body.join("\n")).#expandable({ text: "" }, undefined);
      }
    }
  }

  #addUncertain(word: Word, start: number): void {
    word.certain ??= word.text.length;
    word.text += this.#text.slice(start, this.#at);
  }

  /** A here-document that was opened outside does not start inside. */
  #nested(scan: () => void): void {
    const pending = this.#hereDocuments;
    this.#hereDocuments = [];
    this.#depth += 1;
    expect(this.#depth <= DEEPEST_NESTING);
    scan();
    this.#depth -= 1;
    this.#hereDocuments = pending;
  }

  #scanner(text: string): Scanner {
    return new Scanner(text, this.#commands, this.#depth);
  }

  #sees(pattern: RegExp): boolean {
    pattern.lastIndex = this.#at;
    return pattern.test(this.#text);
  }

  #take(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.#at;
    const taken = pattern.exec(this.#text)?.[0];
    this.#at += taken?.length ?? 0;
    return taken;
  }
}

function expect(condition: boolean): asserts condition {
  if (!condition) {
    throw new Unreadable();
  }
}
