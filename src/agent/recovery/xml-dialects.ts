import type { Cursor, WrittenCall } from "./dialects.ts";

interface XmlDialect {
  /** Opens an argument, and captures its name. */
  open: RegExp;
  /** Finds the tags that open and close a value. Only a closer starts with `</`. */
  valueTags: RegExp;
  /** What may follow a value. A closer before anything else is part of the value. */
  follower: RegExp;
  end: RegExp;
  /** Whether the dialect puts one line break on each side of a value. */
  framed: boolean;
}

export const QWEN: XmlDialect = {
  open: /\s*<parameter=["']?([^<>"'\n]+)["']?>/y,
  valueTags: /<parameter=[^<>\n]+>|<\/parameter>/g,
  follower: /\s*(?:<parameter=|<\/function>|<\/tool_call>|$)/y,
  end: /\s*(?:<\/function>|(?=<\/tool_call>))/y,
  framed: true,
};

export const GLM: XmlDialect = {
  open: /\s*<arg_key>([^<>\n]+)<\/arg_key>\s*<arg_value>/y,
  valueTags: /<arg_value>|<\/arg_value>/g,
  follower: /\s*(?:<arg_key>|<\/tool_call>|$)/y,
  end: /\s*(?=<\/tool_call>)/y,
  framed: false,
};

export const MINIMAX: XmlDialect = {
  open: /\s*<parameter name="([^<>"\n]+)">/y,
  valueTags: /<parameter name=[^<>\n]+>|<\/parameter>/g,
  follower: /\s*(?:<parameter name=|<\/invoke>|$)/y,
  end: /\s*<\/invoke>/y,
  framed: false,
};

/** Reads the arguments that follow a tool's name. Each stays text, until the tool's schema says otherwise. */
export function readXmlCall(cursor: Cursor, name: string, dialect: XmlDialect): WrittenCall {
  const start = cursor.position;
  const members: [string, string][] = [];
  while (cursor.take(dialect.end) === undefined) {
    const key = cursor.take(dialect.open)?.[1];
    const value = key === undefined ? undefined : readValue(cursor, dialect);
    if (key === undefined || value === undefined) {
      cursor.position = start;
      return cursor.cutOff(name);
    }
    members.push([key.trim(), dialect.framed ? value.replace(/^\n/, "").replace(/\n$/, "") : value]);
  }
  // Written out, since an object would hide a key that is given twice.
  const written = members.map((member) => member.map((text) => JSON.stringify(text)).join(":"));
  return { name, arguments: `{${written.join(",")}}` };
}

/** Tags nest, so a value may quote a whole call, and one that lacks its closer cannot swallow the next. */
function readValue(cursor: Cursor, { valueTags, follower }: XmlDialect): string | undefined {
  const { text, position: start } = cursor;
  let depth = 0;
  for (const { 0: tag, index } of text.slice(start).matchAll(valueTags)) {
    cursor.position = start + index + tag.length;
    if (!tag.startsWith("</")) {
      depth += 1;
    } else if (depth > 0) {
      depth -= 1;
    } else if (cursor.peek(follower)) {
      // A closer to spare further on means that the value may not end here, and a guess could cut a file short.
      const [following] = text.slice(cursor.position).matchAll(valueTags);
      return following?.[0].startsWith("</") ? undefined : text.slice(start, start + index);
    }
  }
  return undefined;
}
