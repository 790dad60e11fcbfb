import type { ToolCall } from "../../core/conversation.ts";

export type WrittenCall = Omit<ToolCall, "id">;

/** A position in a reply, which the reader of a dialect moves forward. */
export class Cursor {
  readonly text: string;
  position: number;

  constructor(text: string, position: number) {
    this.text = text;
    this.position = position;
  }

  /** Matches a sticky pattern here, without moving. */
  peek(pattern: RegExp): RegExpExecArray | undefined {
    pattern.lastIndex = this.position;
    return pattern.exec(this.text) ?? undefined;
  }

  take(pattern: RegExp): RegExpExecArray | undefined {
    const match = this.peek(pattern);
    this.position += match?.[0].length ?? 0;
    return match;
  }

  /** Takes all that is left as a call whose end never came. */
  cutOff(name: string): WrittenCall {
    const rest = this.text.slice(this.position);
    this.position = this.text.length;
    return { name, arguments: rest, incomplete: true };
  }
}
