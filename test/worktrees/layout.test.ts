import { expect, test } from "bun:test";
import { bash, play, write } from "../safety/support.ts";
import { enter, leave, repository } from "./support.ts";

const W = ".plank/worktrees/w";
const BUILT = { ".gitignore": "target/\n", "target/built": "kept", "src/a": "" };

test("sparsePaths narrows the worktree and not the main checkout", async () => {
  using space = repository({ "one/a": "", "two/a": "", "-three/a": "" });
  space.settings({ worktree: { sparsePaths: ["./one/", "-three"] } });
  const { texts } = await play(space, [
    enter(),
    bash("LC_ALL=C ls; git status --porcelain"),
    leave("remove"),
  ]);
  expect(texts[1]).toMatch(/-three\na\.txt\none\s*$/);
  expect(texts[2]).toStartWith("Removed");
  expect([space.has("two/a"), space.shell("git status --porcelain")]).toEqual([true, ""]);
  space.settings({ worktree: { sparsePaths: ["../one"] } });
  expect((await play(space, [enter()])).texts[0]).toContain('worktree.sparsePaths: "../one"');
});

test("the user's linked folder is writable, hidden from git, and outlives the worktree", async () => {
  using space = repository(BUILT);
  space.settings({ worktree: { symlinkDirectories: ["target/", "../outside", "missing"] } });
  const steps = [enter(), bash('touch target/new && test -z "$(git status --porcelain)"'), leave("remove")];
  const { oks, texts } = await play(space, steps);
  expect(oks).toEqual([true, true, true]);
  expect(texts[0].match(/is not linked/g)).toHaveLength(2);
  expect(space.shell("ls target")).toBe("built\nnew\n");
});

test("a project's linked folder can be read and not written", async () => {
  using space = repository({
    ...BUILT,
    ".plank/settings.json": { worktree: { symlinkDirectories: ["target", "src"] } },
  });
  const steps = [enter(), bash("cat target/built"), bash("touch target/new"), write("target/new")];
  const { oks, texts } = await play(space, steps, { args: ["--trust-project"] });
  expect(oks).toEqual([true, true, false, false]);
  expect(texts[0]).toContain('"src" is not linked: git does not ignore it');
});

const LIST = "# local files\n.env \n./conf/*.local\n!conf/b.local\nplain\n:odd\n";

test.each([
  ["plain", Buffer.from(LIST)],
  ["CRLF and a BOM", Buffer.from(`\uFEFF${LIST.replaceAll("\n", "\r\n")}`)],
  ["UTF-16", Buffer.from(`\uFEFF${LIST}`, "utf16le")],
])(".worktreeinclude (%s) copies what is both listed and ignored", async (_name, bytes) => {
  using space = repository({ ".gitignore": ".env\n*.local\nunlisted\n:odd\n" });
  await Bun.write(`${space.cwd}/.worktreeinclude`, bytes);
  space.shell("mkdir conf; touch .env conf/a.local conf/b.local plain unlisted :odd; chmod 600 .env");
  await play(space, [enter()]);
  expect(space.shell(`cd ${W}; git ls-files --others`)).toBe(".env\n:odd\nconf/a.local\n");
  expect(space.shell(`ls -l ${W}/.env`)).toStartWith("-rw-------");
});
