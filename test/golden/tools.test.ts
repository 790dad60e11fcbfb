import { pdf, text } from "../documents/pdfs.ts";
import { mock } from "../mcp/support.ts";
import { eventually } from "../support/plank.ts";
import { tiles } from "../vision/pictures.ts";
import { call, calls, filler, scenario } from "./scenario.ts";

const EVERYTHING = { "tools.applyPatch": true, "lsp.enabled": true };

scenario("prefix", { spellOut: true }, async (stage) => {
  await stage.run(["-p", "Hello"], { replies: ["Hello."] });
});

scenario("declarations", { settings: EVERYTHING, logs: false }, async (stage) => {
  const declare = (env, ...args) => stage.run([...args, "-p", "Hello"], { replies: ["Hello."], env });
  stage.serve({ mock: mock({ count: 1 }) });
  await declare({ PLANK_TOOLS_TOOL_SEARCH: "false" });
  stage.serve({});
  await declare({ PLANK_TOOLS_EXPOSURE: '[{"model":"m","hidden":["edit","web_*"],"revealed":["glob"]}]' });
  const off = ["TOOLS_REMEMBER", "TOOLS_RUN_PYTHON", "SKILLS_ENABLED", "INDEX_ENABLED", "LSP_ENABLED"];
  await declare({
    ...Object.fromEntries(off.map((key) => [`PLANK_${key}`, "false"])),
    PLANK_AGENTS_MAX_DEPTH: "0",
  });
  await declare({}, "--no-tools", "-sys", "Be brief.");
  await stage.run(["--tool-choice", "nothing", "-p", "Hello"], { replies: [] });
});

scenario("tool-search", { settings: EVERYTHING, logs: false }, (stage) =>
  stage.talk([], async ({ say }) => {
    const queries = [
      "find files by name",
      "web",
      "delegate to a subagent",
      "background job",
      "plan",
      "zzz",
      "read",
    ];
    await say("Search", calls(...queries.map((query) => ["tool_search", { query }])), "Found.");
    await say(
      "Call through use_tool",
      calls(
        ["use_tool", { name: "glob", arguments: { pattern: "*" } }],
        ["use_tool", { name: "list_dir", arguments: '{"path":"."}' }],
        ["use_tool", { name: "glob", pattern: "*.md" }],
        ["use_tool", { name: "glob", arguments: {} }],
        ["use_tool", { name: "globe", arguments: {} }],
        ["use_tool", { name: "use_tool", arguments: { name: "list" } }],
        ["teleport"],
      ),
      "Called.",
    );
  }),
);

const PROJECT = {
  ".gitignore": "build/\n",
  ".env": "TOKEN=area\n",
  "build/out.txt": "area\n",
  "notes.txt": "one\ntwo\ntwo\nthree\n",
  "empty.txt": "",
  "src/shapes.py":
    "class Square:\n    def area(self):\n        return self.side * self.side\n\n    def twice(self):\n        return 2 * self.area()\n",
  "src/main.py": "from shapes import Square\n\ndef main():\n    print(Square().area())\n",
};

scenario("reading", { files: PROJECT, git: true, logs: false }, (stage) =>
  stage.talk([], async ({ say }) => {
    await say(
      "Read",
      calls(
        ["read", { path: "notes.txt", start_line: 2, max_lines: 2 }],
        ["more"],
        ["more"],
        ["read", { paths: ["notes.txt", "empty.txt", "gone.txt"] }],
        ["read", { path: "src" }],
        ["read", { path: "notes.txt", start_line: 99 }],
        ["read", { path: "note.txt" }],
      ),
      "Read.",
    );
    await say(
      "Search side by side",
      calls(
        ["list"],
        ["list", { path: "build" }],
        ["glob", { pattern: "*.py" }],
        ["glob", { pattern: "*.rs", path: "src" }],
        ["search", { query: "area" }],
        ["search", { query: "def \\w+", glob: "main.*", context: 1 }],
        ["search", { query: "(", regex: true }],
        ["search", { query: "TWO", case_sensitive: false, path: "notes.txt" }],
      ),
      "Searched.",
    );
    const relations = ["definition", "references", "callers"];
    await say(
      "Ask the code graph",
      calls(
        ...relations.map((relation) => ["code_graph_query", { symbol: "Square.area", relation }]),
        ["code_graph_query", { symbol: "twice", relation: "callees" }],
        ["code_graph_query", { symbol: "src/shapes.py", relation: "outline" }],
        ["code_graph_query", { symbol: "Circle" }],
      ),
      "Asked.",
    );
    await say("Compare @notes.txt with @src/ and @.env, not @nothing", "Compared.");
  }),
);

scenario("project-index", { files: PROJECT, git: true }, async (stage) => {
  await stage.talk([], async ({ say, commands }) => {
    await say("Before a build", call("search_project", { query: "area" }), "None.");
    await commands(
      "/index status",
      "/index build",
      "/index query square area",
      "/retrieval",
      "/retrieval on",
    );
    await say("How is the area found?", call("search_project", { query: "twice", path: "src" }), "So.");
    await say("And main? @!retrieve", "Skipped.");
    await commands("/retrieval persist off", "/index nonsense", "/new");
    await say("Hello", "Hello.");
  });
  await stage.run(["index", "query", "twice", "--ui", "json"]);
});

scenario("changing", { files: PROJECT, settings: EVERYTHING }, (stage) =>
  stage.talk([], async ({ say, commands }) => {
    await commands("/undo", "/diff");
    await say(
      "Edit",
      calls(
        ["edit", { path: "notes.txt", old: "two", new: "2" }],
        ["edit", { path: "notes.txt", old: "two", new: "2", all: true }],
        ["edit", { path: "notes.txt", old: "thre3", new: "3" }],
        [
          "edit",
          { path: "src/main.py", old: "def main():\n  print(Square().area())", new: "def main():\n  pass" },
        ],
        ["write", { path: "src/shapes.py", content: "unread" }],
        ["read", { path: "src/shapes.py" }],
        ["write", { path: "src/shapes.py", content: "class Square:\n    # ... rest unchanged\n" }],
        ["write", { path: "deep/new.json", content: '{"a": 1,}' }],
        ["delete", { path: "empty.txt" }],
        ["delete", { path: "src" }],
      ),
      "Edited.",
    );
    const envelope =
      "*** Begin Patch\n*** Update File: src/main.py\n*** Move to: src/app.py\n@@\n-    pass\n+    print(\n*** Add File: added.txt\n+First\n*** End Patch";
    const unified = "--- a/notes.txt\n+++ b/notes.txt\n@@ -1 +1 @@\n-one\n+1\n";
    await say(
      "Patch",
      calls(...[envelope, unified, unified].map((patch) => ["apply_patch", { patch }])),
      "Patched.",
    );
    await commands("/diff", "/diff notes.txt", "/undo");
    stage.write("notes.txt", "changed by hand\n");
    await commands("/undo");
    await say("Add one", call("write", { path: "late.txt", content: "late\n" }), "Added.");
    await commands("/undo", "/redo");
    stage.write("late.txt", "changed by hand\n");
    await commands("/undo", "/undo skip");
    await say("What now?", "Nothing.");
  }),
);

const ENCODED = {
  "latin.txt": Buffer.from("caf\xe9 cr\xe8me br\xfbl\xe9e, d\xe9j\xe0 vu\r\nprice: 3\r\n", "latin1"),
  "wide.txt": Buffer.from("\ufeffprice: 3 €\n", "utf16le"),
  "marked.txt": "\ufeffprice: 3\r\nmixed\n",
  "japanese.txt": Buffer.from(`${"82b182f182c982bf82cd90a28a45".repeat(4)}0a70726963653a20330a`, "hex"),
  "broken.txt": Buffer.concat([Buffer.from("é€ü ñ ☕ "), Buffer.of(0xff), Buffer.from("\nprice: 3\n")]),
  "broken.py": Buffer.from("# caf\xe9 cr\xe8me\r\nprice: 3\r\n", "latin1"),
  "data.bin": Buffer.of(0, 1, 2, 3, 0, 255),
};

scenario(
  "encodings",
  {
    files: {
      ...ENCODED,
      "AGENTS.md": Buffer.from("\ufeffSay “é”.\r\n", "utf16le"),
      ".plank/MEMORY.md": Buffer.from("- prefers caf\xe9 \x93noir\x94\r\n", "latin1"),
    },
    logs: false,
  },
  (stage) =>
    stage.talk([], async ({ say, commands }) => {
      const paths = Object.keys(ENCODED);
      await say(
        "Read",
        calls(...paths.map((path) => ["read", { path }]), ["search", { query: "price" }]),
        "Read.",
      );
      await say(
        "Edit",
        calls(
          ...paths.map((path) => ["edit", { path, old: "price: 3", new: "price: (4\nnew" }]),
          ["edit", { path: "latin.txt", old: "new", new: "☕" }],
          ["bash", { command: "cat latin.txt data.bin" }],
        ),
        "Edited.",
      );
      await commands("/diff", "/undo", "/remember likes crème");
      await say("Look at @data.bin and @latin.txt", "Seen.");
    }),
);

scenario(
  "long-outputs",
  {
    files: { "long.txt": filler(900), "wide.txt": `${"filler ".repeat(500)}end\n` },
    window: 16_384,
    logs: false,
  },
  (stage) =>
    stage.talk([], async ({ say, commands }) => {
      const afresh = async (prompt, ...list) => {
        await say(prompt, calls(...list), "Seen.");
        await commands("/new");
      };
      await afresh(
        "A file",
        ["read", { path: "long.txt" }],
        ["more", { count: 3 }],
        ["read", { path: "wide.txt" }],
      );
      await afresh("A search", ["search", { query: "filler" }], ["read", { path: "wide.txt", max_lines: 1 }]);
      // Lines this long are cut at the same place whatever the length of the job's folder, which holds a process id.
      const flood = "import sys\nfor n in range(99): print(n, 'filler ' * 70)";
      await afresh(
        "A command",
        ["run_python", { script: flood }],
        ["bash", { command: `python3 -c "${flood}"` }],
      );
      await afresh(
        "Any other result",
        [
          "task",
          {
            op: "add",
            tasks: Array(30)
              .fill(0)
              .map((_, n) => `${n} ${"filler ".repeat(60)}`),
          },
        ],
        ["task", { op: "list" }],
        ["more"],
      );
      await say("Attach @long.txt", "Seen.");
    }),
);

scenario(
  "documents",
  {
    files: {
      "paper.pdf": pdf([text(72, 700, "The first page."), text(72, 700, "The second page.")]),
      "torn.pdf": "%PDF-1.4\nnothing",
      "tiles.png": tiles(2, 2),
    },
    logs: false,
  },
  (stage) =>
    stage.talk([], ({ say }) =>
      say(
        "Open them",
        calls(
          ["read", { path: "paper.pdf" }],
          ["read", { path: "torn.pdf" }],
          ["read", { path: "tiles.png" }],
          ["view_image", { path: "paper.pdf" }],
          ["edit", { path: "paper.pdf", old: "first", new: "last" }],
        ),
        "Opened.",
      ),
    ),
);

scenario("shell", { files: { "notes.txt": "b\na\n" } }, (stage) =>
  stage.talk([], async ({ say, commands }) => {
    await say(
      "Run",
      calls(
        ["bash", { command: "echo out; echo err >&2; exit 3" }],
        [
          "bash",
          {
            command:
              "printf '\\033[31mred\\033[0m\\n10%%\\r99%%\\n'; for n in 1 2 3 4 5 6; do echo test_$n ... ok; done",
          },
        ],
        ["bash", { command: "echo API_KEY=a1B2c3D4e5F6g7H8i9J0k1L2; echo $PAGER $PLANK_GPU_YIELD" }],
        ["bash", { command: "cat notes.txt | python3 - <<EOF\nprint(1)\nEOF" }],
        ["bash", { command: "echo GPU not available; exit 75" }],
        ["bash", { command: "true", suspend_model: true }],
        ["bash", { command: "sleep 600", timeout_sec: 1 }],
        ["run_python", { script: "import sys\nprint(sorted(sys.stdin))", input_command: "cat notes.txt" }],
        ["bash_status", { job: 99 }],
      ),
      "Ran.",
    );
    await commands("!sort notes.txt", "!!echo for me alone", "!exit 2", "/jobs");
    await say(" /jobs is a prompt here", "Yes.");
  }),
);

scenario("background-jobs", { settings: { "tools.bashNotify": true } }, (stage) =>
  stage.talk([], async ({ say, commands, step }) => {
    const waitFor = (name) => ({
      command: `until [ -e ../${name} ]; do sleep 0.02; done; echo ${name}`,
      background: true,
    });
    await say(
      "Start three",
      calls(
        ["bash", waitFor("one")],
        ["bash", waitFor("two")],
        ["bash", waitFor("three")],
        ["bash_status"],
        ["bash_stop"],
      ),
      "Started.",
    );
    await say(
      "Stop one",
      calls(["bash_status", { job: 3 }], ["bash_stop", { job: 3, refresh_sec: 60 }]),
      "Stopped.",
    );
    await step("(job 1 ends)", ["It ended."], { act: () => stage.shell(": > ../one") });
    await say("Wait for the other", calls(["bash_status", { job: 2 }]), "Still running.");
    await commands("/jobs");
  }),
);

scenario("web", { logs: false }, async (stage) => {
  const article = "<p>Kettles boil water, and <a href='/tea'>tea</a> needs it.</p>".repeat(6);
  const results = [{ title: "Kettles", url: "https://example.com/kettles", content: "All about them." }];
  const pages = {
    "/page": () => new Response(`<title>Kettles</title><h1>Kettles</h1>${article}`, html),
    "/latin": () => new Response(Buffer.from("<meta charset=windows-1252><p>caf\xe9</p>", "latin1"), html),
    "/data": () => Response.json({ boils: 100 }),
    "/moved": () => Response.redirect("/data"),
    "/long": () => new Response(filler(200)),
    "/search": () => Response.json({ results }),
  };
  const html = { headers: { "content-type": "text/html" } };
  await using site = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    fetch: ({ url }) => pages[new URL(url).pathname]?.() ?? new Response("gone", { status: 404 }),
  });
  const visit = (path, more) => ["visit_page", { url: site.url.origin + path, ...more }];
  await stage.talk([], async ({ say, commands }) => {
    await commands(`/config web.searxngUrl ${site.url.origin}`);
    await say("Without consent", calls(visit("/page"), ["web_search", { query: "kettle" }]), "Refused.");
    await commands("/config web.consent true");
    await say("A private address", calls(visit("/page")), "Blocked.");
    await commands(`/config web.allowHosts ["${site.url.host}"]`);
    await say(
      "Browse",
      calls(
        ["web_search", { query: "kettle" }],
        ...["/page", "/latin", "/moved", "/gone"].map((path) => visit(path)),
      ),
      calls(visit("/long", { max_length: 1000 }), ["more"]),
      "Browsed.",
    );
  });
});

/** An MCP server over HTTP that has one resource. */
function resourceServer() {
  const results = {
    initialize: {
      protocolVersion: "2025-06-18",
      capabilities: { resources: {} },
      serverInfo: { name: "wiki", version: "1" },
    },
    "resources/list": { resources: [{ uri: "wiki://tea", name: "Tea" }] },
    "resources/templates/list": { resourceTemplates: [] },
    "resources/read": { contents: [{ uri: "wiki://tea", text: "Steep it." }] },
  };
  async function fetch(request) {
    const { id, method } = request.method === "POST" ? await request.json() : {};
    if (id === undefined) {
      return new Response(null, { status: method ? 202 : 405 });
    }
    const answer =
      method in results ? { result: results[method] } : { error: { code: -32_601, message: "No." } };
    return Response.json({ jsonrpc: "2.0", id, ...answer });
  }
  return Bun.serve({ hostname: "127.0.0.1", port: 0, fetch });
}

scenario(
  "mcp",
  { files: { ".mcp.json": '{"mcpServers":{"local":{"command":"never-run"}}}' } },
  async (stage) => {
    const typed = {
      name: "ticket",
      description: "Opens a ticket.",
      inputSchema: { type: "object", properties: { id: { type: "integer", minimum: 1 } }, required: ["id"] },
    };
    await using wiki = resourceServer();
    stage.serve({ mock: mock({ tools: [typed] }), wiki: { url: wiki.url.href }, odd: { args: [] } });
    await stage.talk([], async ({ say, commands, step, send }) => {
      await say(
        "Use the server",
        call("tool_search", { query: "mock wiki ticket" }),
        calls(
          ["use_tool", { name: "mcp__mock__ticket", arguments: { id: "7" } }],
          ["mcp__mock__ticket", { id: 0 }],
          ["mcp__mock__fail"],
          ["mcp__mock__nothing"],
          ["mcp_list_resources"],
          ["mcp_read_resource", { server: "wiki", uri: "wiki://tea" }],
        ),
        "Used.",
      );
      await commands(
        "/mcp",
        "/mcp tools",
        "/mcp resources",
        "/mcp restart mock",
        "/mcp restart other",
        "/plan",
      );
      await say("Only read", calls(["mcp__mock__peek"], ["mcp__mock__echo"]), "Read.");
      await commands("/plan off");
      const never = { text: "Never sent.", after: () => new Promise(() => {}) };
      await step("> Think for ever (interrupted)", [never], {
        async act() {
          await send({ type: "prompt", text: "Think for ever" });
          await eventually(() => stage.model.waiting.length === 0);
          await send({ type: "interrupt" });
        },
      });
      await say("Go on", "Yes.");
    });
  },
);
