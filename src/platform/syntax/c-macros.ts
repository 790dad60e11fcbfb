const EXPORT_MACRO =
  /\b[A-Z][A-Z\d_]*_(?:API|EXPORT|EXTERN|INLINE)(?<!(?:define|def|if) +\w+)(?=[ \t]+[A-Za-z_])/g;
/** As in `DEPRECATED(void f(int), "use g");`. */
const WRAPPED_DECLARATION =
  /^([ \t]*(?:[A-Z][A-Z\d_]* )?[A-Z][A-Z\d_]*\()(\s*\w+ [^;{}#"]{1,1000}\))(\s*,\s*"[^"\n]*"\s*\))(?=;)/gm;

const blank = (text: string) => text.replaceAll(/\S/g, " ");

/** Blanks two common uses of macros, after which the grammars lose declarations. Offsets stay as they are. */
export function withoutDeclarationMacros(text: string): string {
  return text
    .replaceAll(
      WRAPPED_DECLARATION,
      (_, before: string, declaration: string, after: string) => blank(before) + declaration + blank(after),
    )
    .replaceAll(EXPORT_MACRO, blank);
}
