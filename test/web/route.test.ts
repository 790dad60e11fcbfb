// Nothing here opens a connection: the resolver is given, and a route is only a description.
import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { findRoutes, isPublicAddress } from "../../src/features/web/route.ts";
import { parseWebUrl } from "../../src/features/web/url.ts";

const PUBLIC = "93.184.215.14";
const PROXY = "http://proxy.test:3128";

function routes(url, { answers = [PUBLIC], allowHosts = [], environment = {} } = {}) {
  const resolve = async () => answers ?? Promise.reject(new Error("no such name"));
  return findRoutes(parseWebUrl(url), { resolve, allowHosts, environment }).catch((error) => error.message);
}

const PRIVATE_HOSTS =
  `127.0.0.1 127.1 0x7f.1 0177.0.0.1 2130706433 ①②⑦.0.0.1 127.0.0.1. %31%32%37.0.0.1 0 10.1.2.3
  172.31.255.255 192.168.0.1 169.254.1.1 100.64.0.1 198.18.0.1 224.0.0.1 255.255.255.255 [::] [::1] [0:0:0:0:0:0:0:1]
  [::ffff:127.0.0.1] [::FFFF:a00:1] [::10.0.0.1] [::ffff:0:a00:1] [64:ff9b::a00:1] [64:ff9b:1::1] [2002:a00:1::]
  [2001::1] [fd00::1] [fe80::1] [fec0::1] [ff02::1]`.split(/\s+/);

test.each(PRIVATE_HOSTS)("%s is private", async (host) => {
  expect(await routes(`http://${host}/`)).toContain("private or local address");
});

test.each([PUBLIC, "172.32.0.1", "100.128.0.1", "2606:4700::1", `::ffff:${PUBLIC}`, `64:ff9b::${PUBLIC}`])(
  "%s is public",
  (address) => expect(isPublicAddress(address)).toBe(true),
);

test("a wrapped IPv4 address is judged as that address", async () => {
  const agrees = (address, prefix) => isPublicAddress(prefix + address) === isPublicAddress(address);
  await fc.assert(
    fc.property(fc.ipV4(), fc.constantFrom("::ffff:", "0:0:0:0:0:FFFF:", "64:ff9b::"), agrees),
    {
      seed: 1,
    },
  );
});

test("a name is reached only at those of its addresses that pass", async () => {
  const answers = ["10.0.0.1", PUBLIC, "fe80::1%eth0", "nonsense"];
  expect(await routes("https://a.test", { answers })).toEqual([{ address: PUBLIC, proxy: false }]);
  expect(await routes("https://a.test", { answers: ["::ffff:10.0.0.1"] })).toContain("private or local");
  expect(await routes("https://a.test", { answers: null })).toContain("cannot find the host a.test");
});

test.each([
  ["wiki.test", true],
  [" HTTP://Wiki.Test./ ", true],
  ["*.test", true],
  ["other.test, wiki.test:8080", true],
  ["10.0.0.0/8", true],
  ["10.0.0.5:8080", true],
  ["wiki.test:80", false],
  ["iki.test", false],
  ["10.0.1.0/24", false],
  ["10.0.0.6", false],
  [".", false],
])("web.allowHosts entry %p admits wiki.test:8080 at 10.0.0.5: %p", async (entry, admitted) => {
  const found = await routes("http://wiki.test:8080", { answers: ["10.0.0.5"], allowHosts: [entry] });
  expect(Array.isArray(found)).toBe(admitted);
});

test("a proxy is no way around the check", async () => {
  const environment = { HTTPS_PROXY: PROXY, http_proxy: "proxy.test:3128", NO_PROXY: "x.test, .near.test" };
  const via = (url, rest) => routes(url, { environment, ...rest });
  expect(await via("https://a.test")).toEqual([{ proxy: PROXY }]);
  expect(await via("http://a.test")).toEqual([{ address: PUBLIC, proxy: PROXY }]);
  expect(await via("https://a.near.test")).toEqual([{ address: PUBLIC, proxy: false }]);
  expect(await via("https://a.test", { answers: ["10.0.0.1"] })).toContain("private or local");
  expect(await via("https://a.test", { answers: null })).toContain("only if it is in web.allowHosts");
  expect(await via("https://a.test", { answers: null, allowHosts: ["a.test"] })).toEqual([{ proxy: PROXY }]);
  expect(await via("http://[::1]:1", { allowHosts: ["::1"] })).toEqual([{ address: "::1", proxy: false }]);
});

test.each([
  ["a.test/x?y", "https://a.test/x?y"],
  [" <https://a.test/b c> ", "https://a.test/b%20c"],
  ["localhost:3000/x", "http://localhost:3000/x"],
  ["file:///notes.txt", "only http and https"],
  ["https://a.test@b.test", "user name or password"],
  ["", "is not a URL"],
  [`https://a.test/${"x".repeat(8000)}`, "longer than"],
])("URL %#", (text, wanted) => expect(String(parseWebUrl(text))).toContain(wanted));
