import { createServer } from "node:http";
import { once } from "node:events";

export const sha256 = (bytes) => Bun.CryptoHasher.hash("sha256", bytes, "hex");

async function listen(handle) {
  const server = createServer(handle).listen(0, "127.0.0.1");
  await once(server, "listening");
  return { server, url: `http://127.0.0.1:${server.address().port}` };
}

/** Answers as a well-behaved file server does. */
export function sendRange({ response, bytes, from }) {
  const range = { "content-range": `bytes ${from}-${bytes.length - 1}/${bytes.length}` };
  response.writeHead(from ? 206 : 200, { "content-length": bytes.length - from, ...(from ? range : {}) });
  response.end(bytes.subarray(from));
}

/** Promises the whole file, sends half, and leaves the connection open. */
export function sendHalf({ response, bytes }, then = () => {}) {
  response.writeHead(200, { "content-length": bytes.length });
  response.write(bytes.subarray(0, bytes.length / 2), then);
}

/**
 * A hub that holds `files` in every repository and, like the real one, redirects downloads to a second origin.
 * Each entry of `script` answers one download in turn; `describe` may alter a file's entry in the listing.
 * `intercept` gets the path of each request to the hub itself, and returns whether it has answered.
 */
export async function mockHub(
  files,
  { script = [], describe = (entry) => entry, intercept = () => false, token, pageSize = 1000 } = {},
) {
  const requests = [];
  const downloads = [];
  const storage = await listen((request, response) => {
    const name = decodeURIComponent(request.url.slice(1));
    const from = Number(/bytes=(\d+)-/.exec(request.headers.range ?? "")?.[1] ?? 0);
    downloads.push({ name, from, authorization: request.headers.authorization });
    (script.shift() ?? sendRange)({ response, bytes: files[name], from });
  });
  const entries = () =>
    Object.entries(files).map(([path, bytes]) => {
      const lfs = { oid: sha256(bytes), size: bytes.length, pointerSize: 134 };
      return describe({ type: "file", oid: "0".repeat(40), size: bytes.length, path, lfs });
    });
  const hub = await listen((request, response) => {
    const url = new URL(request.url, hub.url);
    const file = /\/resolve\/main\/(.*)/.exec(url.pathname)?.[1];
    requests.push({ path: url.pathname, authorization: request.headers.authorization });
    if (intercept(url.pathname, response)) {
      return;
    }
    if (token !== undefined && request.headers.authorization !== `Bearer ${token}`) {
      response.writeHead(401).end('{"error":"Invalid username or password."}');
    } else if (file !== undefined) {
      response.writeHead(302, { location: `${storage.url}/${file}` }).end();
    } else if (
      /^\/api\/models\/[^/]+\/[^/]+\/tree\/main$/.test(url.pathname) &&
      url.searchParams.has("recursive")
    ) {
      const start = Number(url.searchParams.get("cursor"));
      const link = `<${hub.url}${url.pathname}?recursive=true&cursor=${start + pageSize}>; rel="next"`;
      response.writeHead(200, start + pageSize < entries().length ? { link } : {});
      response.end(JSON.stringify(entries().slice(start, start + pageSize)));
    } else {
      response.writeHead(404).end();
    }
  });
  return {
    env: { HF_ENDPOINT: hub.url },
    requests,
    downloads,
    [Symbol.dispose]() {
      for (const { server } of [hub, storage]) {
        server.closeAllConnections();
        server.close();
      }
    },
  };
}
