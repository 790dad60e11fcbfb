const DIRECTIVE = /^[ \t]*#[ \t]*(\w*)((?:\\\r?\n|.)*)/gm;

const blank = (text: string) => text.replaceAll(/[^\n]/g, " ");

/** Blanks directives, and all but one branch of each `#if`, since two branches may open the same block. */
export function firstBranches(code: string): string {
  const conditions: ("taken" | "waiting" | "done")[] = [];
  let result = "";
  const copyTo = (end: number) => {
    const piece = code.slice(result.length, end);
    result += conditions.every((state) => state === "taken") ? piece : blank(piece);
  };
  for (const { 0: whole, 1: word = "", 2: rest = "", index } of code.matchAll(DIRECTIVE)) {
    copyTo(index);
    result += blank(whole);
    if (word.startsWith("if")) {
      conditions.push(rest.trim() === "0" ? "waiting" : "taken");
    } else if (word.startsWith("el")) {
      conditions.push(conditions.pop() === "waiting" ? "taken" : "done");
    } else if (word === "endif") {
      conditions.pop();
    }
  }
  copyTo(code.length);
  return result;
}
