import { expect, test } from "bun:test";
import { PROGRAMS, editor } from "./support.ts";

const env = { PATH: `${PROGRAMS}:${process.env.PATH}` };

test.concurrent("tsc --lsp follows edits and commands, in a file with an odd name", async () => {
  const path = "src/a b#%41?é.ts";
  const files = {
    "tsconfig.json": '{"compilerOptions":{"strict":true,"lib":["es5"],"types":[]}}',
    "src/b.ts": "export const b = 1;\n",
    [path]: '\ufeffimport { b } from "./b";\r\n/* 😀é */ export const a: string = b;\r\n',
  };
  await using user = editor(files, {}, { env });
  const wrong = `${path}: 1 error (tsc)\n2:23 error: Type 'number' is not assignable to type 'string'. [2322]`;
  expect(await user.check(path)).toBe(wrong);
  await user.use("bash", { command: `echo 'export const b = "";' > src/b.ts` });
  expect(await user.check(path)).toBe(`${path}: no problems (tsc)`);
  await user.use("edit", { path: "src/b.ts", old: '""', new: "22" });
  expect(await user.check(path)).toBe(wrong);
  await user.use("bash", { command: "rm src/b.ts" });
  expect(await user.check(path)).toContain("1:19 error: Cannot find module './b'");
});

test.concurrent.each([
  ["is asked", true],
  ["pushes", false],
])("pyright, when it %s, follows a change to an import", async (_, pull) => {
  const files = { "b.py": "b = 1\n", "a é.py": 'from b import b\n_ = "😀"; a: str = b\n' };
  await using user = editor(files, { servers: { pyright: { pull } } }, { env });
  expect(await user.check("a é.py")).toMatch(
    /^a é.py: 1 error \(pyright\)\n2:19 error: Type "Literal\[1\]" is not/,
  );
  user.space.write("b.py", 'b = ""\n');
  expect(await user.check("a é.py")).toStartWith(
    pull ? "a é.py: no problems (pyright)" : "a é.py: nothing reported",
  );
  user.space.write("a é.py", "from c import c\na: str = c\n");
  user.space.write("c.py", "c = 1.5\n");
  expect(await user.check("a é.py")).toContain('2:10 error: Type "float" is not');
});
