import { type ParseError, parse, printParseErrorCode } from "jsonc-parser/lib/esm/main.js";
import type { Fault } from "./tree.ts";

/** Files whose readers take comments and trailing commas. */
const LENIENT =
  /\.jsonc$|(^|\/)(\.(vscode|devcontainer|plank|zed)\/.*|([tj]sconfig|\.\w+rc|devcontainer|deno|turbo|appsettings|settings)[^/]*)$/;

export function jsonFaults(path: string, text: string, original: string): Fault[] {
  const isLenient =
    LENIENT.test(path) || (errorsOf(original, false).length > 0 && errorsOf(original, true).length === 0);
  return errorsOf(text, isLenient)
    .slice(0, 1)
    .map(({ error, offset }) => ({
      offset,
      message: printParseErrorCode(error)
        .replaceAll(/\B[A-Z]/g, " $&")
        .toLowerCase(),
    }));
}

function errorsOf(text: string, isLenient: boolean): ParseError[] {
  const errors: ParseError[] = [];
  parse(text, errors, {
    disallowComments: !isLenient,
    allowTrailingComma: isLenient,
    allowEmptyContent: true,
  });
  return errors;
}
