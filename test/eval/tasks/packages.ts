import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fetchPackage } from "../../../native/toolchain/packages.ts";

/** Small packages from npm, each under the MIT licence. They are fetched into the build cache, and run only as tasks. */
const PINS = {
  "escape-html": {
    version: "1.0.3",
    sha512: "NiSupZ4OeuGwr68lGIeym/ksIZMJodUGOSCZ/FSnTxcrekbvqrgdUxlJOMpijaKZVjAJrWrGs/6Jy8OMuyj9ow==",
  },
  "is-number": {
    version: "7.0.0",
    sha512: "41Cifkg6e8TylSpdtTpeLVMqvSBEVzTttHvERD741+pnZ8ANv0004MRL43QKPDlK9cGvNp6NZWZUBlbGXYxxng==",
  },
  "strip-bom": {
    version: "3.0.0",
    sha512: "vavAMRXOgBVNF6nyEEmL3DBK19iRpDcoIwW+swQ+CbGiu7lju6t+JklA1MHweoWtadgt4ISVUsXLyDq34ddcwA==",
  },
  ordinal: {
    version: "1.0.3",
    sha512: "cMddMgb2QElm8G7vdaa02jhUNbTSrhsgAGUz1OokD83uJTwSUn+nKoNoKVVaRa08yF6sgfO7Maou1+bgLd9rdQ==",
  },
  "indent-string": {
    version: "4.0.0",
    sha512: "EdDDZu4A2OyIK7Lr/2zG+w5jmbuk1DVBnEwREQvBzspBJkCEbRa8GxU1lghYcaGJCnRWibjDXlq779X1/y5xwg==",
  },
  slash: {
    version: "3.0.0",
    sha512: "g9Q1haeby36OSStwb4ntCGGGaKsaVSjQ68fBxoQcutl5fS1vuY18H3wSt3jFyFtrkx+Kz0V1G85A4MyAdDMi2Q==",
  },
  arrify: {
    version: "2.0.1",
    sha512: "3duEwti880xqi4eAMN8AyR4a0ByT90zoYdLlevfrvU43vb0YZwZVfxOgxWrLXXXpyugL0hNZc9G6BiB5B3nUug==",
  },
  decamelize: {
    version: "1.2.0",
    sha512: "z2S+W9X73hAUUki+N+9Za2lBlun89zigOyGrsax+KUQ6wKW4ZoWpEYBkGhQjwAjjDCkWxhY0VKEhk8wzY7F5cA==",
  },
  clamp: {
    version: "1.0.1",
    sha512: "kgMuFyE78OC6Dyu3Dy7vcx4uy97EIbVxJB/B0eJ3bUNAkwdNcxYzgKltnyADiYwsR7SEqkkUPsEUT//OVS6XMA==",
  },
  "parse-ms": {
    version: "2.1.0",
    sha512: "kHt7kzLoS9VBZfUsiKjv43mr91ea+U05EyKkEtqp7vNbHxmaVuEqN7XxeEVnGrMtYOAxGrDElSi96K7EgO1zCA==",
  },
};

export type PackageName = keyof typeof PINS;

/** The files as published, in a fixed order. */
export async function packageFiles(name: PackageName): Promise<Record<string, string>> {
  const cwd = await fetchPackage(name, PINS[name]);
  const paths = Array.from<string>(new Bun.Glob("**").scanSync({ cwd, dot: true })).sort();
  return Object.fromEntries(paths.map((path) => [path, readFileSync(join(cwd, path), "utf8")]));
}
