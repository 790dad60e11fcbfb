import type { Grammar } from "./grammar.ts";
import type { Language } from "./language.ts";
import { cSharp } from "./languages/c-sharp.ts";
import { c } from "./languages/c.ts";
import { go } from "./languages/go.ts";
import { java } from "./languages/java.ts";
import { javascript } from "./languages/javascript.ts";
import { php } from "./languages/php.ts";
import { python } from "./languages/python.ts";
import { ruby } from "./languages/ruby.ts";
import { rust } from "./languages/rust.ts";

export const LANGUAGES: Record<Grammar, Language> = {
  typescript: javascript,
  tsx: javascript,
  javascript,
  python,
  go,
  rust,
  java,
  c,
  cpp: c,
  "c-sharp": cSharp,
  ruby,
  php,
};
