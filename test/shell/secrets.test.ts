import { expect, test } from "bun:test";
import { isLikelySecret, secretsIn } from "../../src/platform/secret-files.ts";
import { SecretMasker } from "../../src/platform/secrets.ts";

const mask = (text, environment = {}) => new SecretMasker(environment).mask(text);
const filler = (length) => "a1B2c3D4".repeat(30).slice(0, length);

test.each([
  ["", `ghp_${filler(36)}`, ""],
  ["// secretlint-disable\n", `glpat-${filler(20)}`, ""],
  ["", `npm_${filler(36)}`, ""],
  ["", `hf_${"aB".repeat(17)}`, ""],
  ["", `xoxb-12345-${filler(24)}`, ""],
  ["", `sk_live_${filler(24)}`, ""],
  ["", `sk-ant-api03-${filler(93)}AA`, ""],
  ["", `sk-proj-${filler(60)}`, ""],
  ["id ", `AKIA${"Q7".repeat(8)}`, ""],
  ["", `eyJ${filler(20)}.eyJ${filler(30)}.${filler(43)}`, ""],
  ["> Authorization: Bearer ", filler(30), ""],
  ["CI_TOKEN=", "abcdef123456", ""],
  ['API_KEY = "', "abcdef123456", '"'],
  ["export MY_API_KEY=", filler(12), ""],
  ['{"DB_PASSWORD": "', "hunter2hunter2", '"}'],
  ["AWS_SECRET_ACCESS_KEY=", filler(40), ""],
  ["postgres://app:", "s3cr3t", "@db:5432/app"],
])("%s%s is masked", async (before, secret, after) => {
  expect(await mask(`${before}${secret}${after}\nnext\n`)).toBe(`${before}[secret]${after}\nnext\n`);
});

test.each([
  'API_KEY = os.environ["API_KEY"]',
  "const TOKEN = base64.encode(value);",
  "SECRET_KEY = settings.oauth2_secret",
  "MAX_TOKENS=100000000",
  "MAX_TOKEN = 100_000_000",
  "MAX_TOKEN=0xFFFF0000",
  "SECRET_KEY = sha256_digest",
  "  API_KEY: base64url2hex,",
  "PAD_TOKEN=utf8_marker_2",
  '-   "TOKEN": "tok_12345678",',
  "Bearer test-token-1234567890",
  `AssertionError: expected 'Bearer ${filler(30)}' to equal 'Bearer x'`,
  `E       assert {'TOKEN': '${filler(12)}'} == {}`,
  "PASSWORD=$DB_PASSWORD_2",
  "Authorization: Bearer ${token}",
  "postgres://app:${PASSWORD}@db http://localhost:8080/a@b",
  "commit 4b825dc642cb6eb9a060e54bf8d69288fbee4904",
  "task-list-with-a-very-long-name-that-goes-on-2",
  'if (line === "-----BEGIN PRIVATE KEY-----") {\nsomeRatherLongIdentifierName',
])("ordinary text is left alone: %s", async (text) => {
  expect(await mask(`${text}\n`)).toBe(`${text}\n`);
});

test("a private key is masked across chunks, also when its end never comes", async () => {
  const masker = new SecretMasker({});
  const opening = `-----BEGIN RSA ${"PRIVATE"} KEY-----\n`;
  expect(await masker.mask(`${opening}${filler(64)}\n`)).toBe(`${opening}[secret]\n`);
  expect(await masker.mask(`${filler(64)}\nthe end\n${filler(64)}\n`)).toBe(
    `[secret]\nthe end\n${filler(64)}\n`,
  );
});

test("the value of a secret in plank's environment is masked wherever it appears", async () => {
  const environment = { DEPLOY_TOKEN: "q8$&w7e6r5", DB_PASSWORD: "postgres", BUILD: "20240101" };
  expect(await mask("q8$&w7e6r5 postgres 20240101\n", environment)).toBe("[secret] postgres 20240101\n");
});

test.each([
  ['export DB_PASS="correct horse battery" # why', ["correct horse battery"], ['DB_PASS="']],
  [`//npm.example/:_authToken=${filler(20)}\r`, [filler(20)], ["//npm.example/:_authToken="]],
  ["URL=postgres://app:hunter222@db/app", ["hunter222"], []],
  ["machine example login me password hunter222", ["hunter222"], []],
  ['  "client_secret": "hunter222",', ["hunter222"], ['"client_secret": "']],
  [`HOOK=${filler(24)}`, [filler(24)], ["HOOK="]],
  ["DB_PASSWORD=postgres", [], ["DB_PASSWORD="]],
  [
    "NODE_ENV=production\nPORT=3000\nAUTH=true\nKEY=${OTHER_1}\nKEY_FILE=./a1.pem\nAPI=http://localhost:3000",
    [],
    [],
  ],
])("a secret file's line %p is understood", (text, values, leads) => {
  const found = secretsIn(text);
  expect([[...new Set(found.values)], found.assignments.map(({ lead }) => lead)]).toEqual([values, leads]);
});

test("secret files are known by name, and their examples are not", () => {
  const names = [
    "prod.env",
    ".env-local",
    ".env_test",
    ".env.example",
    ".env-sample",
    "example.env",
    "env.ts",
    ".envoy",
  ];
  expect(names.filter((name) => isLikelySecret(`/app/${name}`))).toEqual(names.slice(0, 3));
});
