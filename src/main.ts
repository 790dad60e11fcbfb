import manifest from "../package.json" with { type: "json" };

const argv = process.argv.slice(2);

// Each mode loads only its own code, so that start-up pays for nothing else.
if (argv.length === 1 && argv[0] === "--version") {
  console.log(`plank ${manifest.version}`);
} else if (argv[0] === "--engine-process" && process.send !== undefined) {
  const { serveEngine } = await import("./engine/local/child.ts");
  serveEngine();
} else if (argv[0] === "--engine-server" && argv.length === 3) {
  const { serveClients } = await import("./engine/local/server/listen.ts");
  await serveClients(argv[1] ?? "", argv[2] ?? "");
} else {
  const { run } = await import("./app/run.ts");
  await run(argv, manifest.version);
}
