import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { matchesWildcard } from "../../src/core/wildcard.ts";
import { decide } from "../../src/safety/decide.ts";
import { parseRule, parseRules } from "../../src/safety/rules.ts";
import { splitCommands } from "../../src/safety/shell-line.ts";

const anchors = { projectRoot: "/home/u/app", cwd: "/home/u/app", userHome: "/home/u" };
const boundary = {
  workspace: anchors.cwd,
  roots: [],
  plankHome: "/home/u/.plank",
  userHome: "/home/u",
  grants: [],
};

function outcome(mode, lists, tool, ...actions) {
  const { rules, problems } = parseRules({ allow: [], ask: [], deny: [], ...lists });
  expect(problems).toEqual([]);
  const policy = {
    mode,
    confined: true,
    sandboxFault: () => undefined,
    boundary,
    anchors,
    rules,
    unreadable: [],
    approved: new Set(),
  };
  const decision = decide(policy, tool, actions);
  return decision.questions?.length > 0 ? "ask" : decision.verdict;
}

const denying = (command) =>
  outcome("yolo", { deny: ["bash(git push*)"] }, "bash", { kind: "execute", command });
const allowing = (command) =>
  outcome("ask", { allow: ["bash(echo *)", "Bash(git status:*)"] }, "bash", { kind: "execute", command });

test.each([
  "git push",
  "make && git  push origin",
  "a | b; c\ngit push &",
  "echo $(git push)",
  'echo "a `git push` b"',
  "echo ${x:-$(git push)}",
  "echo $((1 << $(git push)))",
  "diff <(git push) b",
  "cat <<END\n$(git push)\nEND",
  "cat <<'END'\nit's\nEND\ngit push",
  "(cd a; git push) > log",
  "if true; then git push; fi",
  "for x in a b; do git push; done",
  "f() { git push; }; f",
  "function f { git push; }",
  "case a in a) git push;; esac",
  "A=1 2>&1 /usr/bin/git push",
  "g'i't \"push\"",
  "\\git \\\npush",
  "git -C a -c b=c push",
  "sudo -u me env A=1 timeout 5s nice -n 3 git push",
  "ls | xargs -I{} git push {}",
  "find . -exec git push \\;",
  "bash -lc 'make; git push'",
  "eval 'git push'",
  "watch 'git push'",
])("a deny rule catches %j", (command) => {
  expect(denying(command)).toBe("deny");
});

test.each([
  "git $verb",
  "$tool push",
  "git pu{sh,ll}",
  "echo x | sh",
  'eval "$line"',
  "echo 'open",
  "$'\\x67it' push",
])("a deny rule cannot rule out %j, so it asks", (command) => expect(denying(command)).toBe("ask"));

test.each([
  "echo git push",
  "git commit -m 'then; git push'",
  "ls # ; git push",
  "cat <<'END'\n$(git push)\nEND",
  'git add "$file" *.c',
  "git commit -m \"$(cat <<'END'\nDon't (yet)\nEND\n)\"",
  '[ -f a ] && [[ -d b ]] && "$HOME/bin/tool" $((1 + 2))',
  "x=$(date); timeout 5 ls *.c; bash build.sh",
])("a deny rule leaves %j alone", (command) => {
  expect(denying(command)).toBe("run");
});

test.each([
  ["echo", "run"],
  ["echo a && git status -s 2>&1 >/dev/null", "run"],
  ["if git status; then echo \"$(echo 'a; rm b')\"; fi", "run"],
  ["echo a; rm b", "ask"],
  ["echo $(rm b)", "ask"],
  ["echo `rm b`", "ask"],
  ["echo a > b", "ask"],
  ["echo a >&b", "ask"],
  ["{ echo a; } > b", "ask"],
  ["PATH=. git status", "ask"],
  ["./git status", "ask"],
  ["sudo git status", "ask"],
  ["echo 'open", "ask"],
  ["echo a#; rm b", "ask"],
])("with allow rules, %j: %s", (command, expected) => {
  expect(allowing(command)).toBe(expected);
});

test.each([
  ["read(.env*)", "/home/u/app/deep/.ENV.local", "deny"],
  ["read(.env*)", "/srv/.env", "deny"],
  ["read(secrets)", "/home/u/app/a/secrets/b/c", "deny"],
  ["read(secrets/**)", "/home/u/app/secrets", "deny"],
  ["read(./secrets/)", "/home/u/app/secrets/.a", "deny"],
  ["read(/secrets)", "/home/u/app/secrets/a", "deny"],
  ["read(**/*.sql)", "/home/u/app/.dumps/a.sql", "deny"],
  ["read(pages/[id].ts)", "/home/u/app/pages/[id].ts", "deny"],
  ["read(~/mail)", "/home/u/mail/a", "deny"],
  ["read(/etc/**)", "/etc/hosts", "deny"],
  ["search(docs)", "/home/u/app/docs/a", "deny"],
  ["read(my\u00a0keys)", "/home/u/app/my keys/a", "deny"],
  ["read(shot 1.png)", "/home/u/app/shot\u202f1.png", "deny"],
  ["read(app)", "/home/u/app/a", "run"],
  ["read(secrets/**)", "/home/u/app/secrets-not/a", "run"],
  ["edit(docs)", "/home/u/app/docs/a", "run"],
])("deny %s, and a search of %s: %s", (rule, path, expected) => {
  expect(outcome("yolo", { deny: [rule] }, "search", { kind: "read", path, named: path })).toBe(expected);
});

test.each([
  ["git reset --hard*", "git reset HEAD --hard", "deny"],
  ["git reset --hard*", "git -C a reset -q --har", "deny"],
  ["git reset --hard*", "git reset HEAD -- --hard", "run"],
  ["git reset --hard*", "git reset --soft HEAD", "run"],
  ["git push --force*", "git push origin main -uf", "deny"],
  ["git push -f *", "git push origin --force", "deny"],
  ["git push --force-with-lease*", "git push --follow-tags", "run"],
  ["rm -rf *", "sudo rm a -f -R", "deny"],
  ["rm -rf*", "rm --recursive --force a", "deny"],
  ["rm -rf /*", "rm -fr a", "run"],
  ["rm -rf *", "rm -r 'a -f'", "run"],
  ["npm publish*", "npm --silent publish", "deny"],
  ["git branch", "git branch -a", "run"],
  ["find * -delete*", "find . -mindepth 1 -type f -ls", "run"],
  ["git\u00a0push\u200b*", "git push", "deny"],
  ["“git push*”", "git push", "deny"],
])("denying %j, %j gets %s", (pattern, command, verdict) => {
  expect(outcome("yolo", { deny: [`bash(${pattern})`] }, "bash", { kind: "execute", command })).toBe(verdict);
});

test("a link is refused by either name, and allowed only by its real one", () => {
  const action = { kind: "write", path: "/home/u/app/build/a", named: "/home/u/app/src/a" };
  expect(outcome("auto", { deny: ["edit(src)"] }, "write", action)).toBe("deny");
  expect(outcome("auto", { deny: ["edit(build)"] }, "write", action)).toBe("deny");
  expect(outcome("ask", { allow: ["edit(src)"] }, "write", action)).toBe("ask");
  expect(outcome("ask", { allow: ["edit(build)"] }, "write", action)).toBe("run");
});

test("deny beats ask, which beats allow, and no rule widens the roots", () => {
  const visit = (lists, host) => outcome("yolo", lists, "visit_page", { kind: "network", host });
  const rule = ["visit_page(docs.rs)"];
  expect(visit({ allow: rule, ask: rule, deny: rule }, "a.DOCS.rs")).toBe("deny");
  expect(visit({ allow: rule, ask: rule }, "docs.rs")).toBe("ask");
  expect(visit({ deny: rule }, "notdocs.rs")).toBe("run");
  expect(outcome("auto", { deny: ["mcp__github"] }, "mcp__github__merge", { kind: "unknown" })).toBe("deny");
  expect(outcome("auto", { deny: ["remember"] }, "remember")).toBe("deny");
  expect(outcome("yolo", { allow: ["*"] }, "write", { kind: "write", path: "/etc/a", named: "/etc/a" })).toBe(
    "deny",
  );
});

test.each([
  "bash(rm*",
  "bash()",
  "rm -rf",
  "sudo",
  "bsh(rm*)",
  "mcp__a__b(x)",
  "bash(git reset –hard*)",
  "bash(rm *), bash(mv *)",
])("%j is not a rule", (text) => {
  expect(parseRule(text)).toHaveProperty("problem");
});

test.each([
  "visit_page(localhost:3000)",
  "visit_page(https://a.example/private)",
  "WebFetch(domain:a.example/*/b)",
  "visit_*(ftp://a.example)",
  "visit_page(10.0.0.0/8)",
  "visit_page(a.example, b.example)",
  "visit_page([::1]:80)",
  "web_search(my secret)",
  "skill(deploy)",
  "Agent(explore)",
])("%j could match nothing, so it is reported", (text) => {
  expect(parseRule(text).problem).toMatch(/no port or path|takes no pattern/);
});

test.each([
  ["HTTPS://A.example/", "a.example", "deny"],
  ["https://a.example/**", "a.example", "deny"],
  [".a.example.", "b.a.example", "deny"],
  ["*.a.example", "b.a.example", "deny"],
  ["bücher.example", "xn--bcher-kva.example", "deny"],
  ["*.bücher.example", "a.xn--bcher-kva.example", "deny"],
  ["0:0::1", "[::1]", "deny"],
  ["[::1]", "[::1]", "deny"],
  ["10.*.1", "10.2.3.1", "deny"],
  ["a.example:*", "a.example", "deny"],
  ["a.example:*", "a.example.other.example", "run"],
])("denying the host %s, a visit to %s gets %s", (pattern, host, verdict) => {
  const deny = [`visit_page(${pattern})`];
  expect(outcome("yolo", { deny }, "visit_page", { kind: "network", host })).toBe(verdict);
});

test("a wildcard agrees with the regular expression that it stands for", async () => {
  const text = (letters) => fc.string({ unit: fc.constantFrom(...letters), maxLength: 7 });
  const agrees = (pattern, subject) =>
    matchesWildcard(pattern, subject) === new RegExp(`^${pattern.replaceAll("*", ".*")}$`).test(subject);
  await fc.assert(fc.property(text(["a", "b", "*"]), text(["a", "b"]), agrees), { seed: 1, numRuns: 2000 });
});

test("whenever bash runs a command in a line that the scanner accepts, the scanner has listed it", async () => {
  const pieces = [
    " ",
    " ",
    ";",
    "\n",
    "&&",
    "'",
    '"',
    "`",
    "$(",
    "(",
    ")",
    "#",
    "\\",
    ": ",
    "${x:-",
    "}",
    "<<E",
    "\nE\n",
    "$'",
    " mark ",
    " mark ",
    ";mark;",
    "$(mark)",
  ];
  const anyLine = fc.string({ unit: fc.constantFrom(...pieces), minLength: 2, maxLength: 9 });
  const lines = await fc.sample(anyLine, { seed: 1, numRuns: 6000 });
  const unlisted = lines.filter((line) => {
    const commands = splitCommands(line);
    return (
      line.includes("mark") &&
      commands?.every(({ words: [first] }) => first?.text !== "mark" && first?.certain === undefined)
    );
  });
  const ran = (batch) => {
    const script =
      'PATH=/nonexistent; mark() { echo "$n" >&3; }; n=0; for line; do (eval "$line") 3>&1 &>/dev/null; n=$((n+1)); done';
    const numbers = Bun.spawnSync(["bash", "-c", script, "bash", ...batch])
      .stdout.toString()
      .split("\n")
      .filter(Boolean);
    return numbers.map((number) => batch[number]);
  };
  expect(unlisted.length).toBeGreaterThan(100);
  expect(ran([...unlisted, ": $(mark)"])).toEqual([": $(mark)"]);
});

test("deep or long lines get an answer", () => {
  expect(denying(`${"$(".repeat(50_000)}x`)).toBe("ask");
  expect(denying(`${"sudo -a ".repeat(500)}x`)).toBe("ask");
  expect(denying(`echo ${"word ".repeat(40_000)}; git push`)).toBe("deny");
});
