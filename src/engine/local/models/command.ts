import { EXIT, Failure, UsageError } from "../../../core/failure.ts";
import { suggestModels } from "./catalogue.ts";
import { isEmbeddingModel } from "./check.ts";
import { listModels } from "./choices.ts";
import { checkStored } from "./locate.ts";
import type { MachineFacts } from "./machine.ts";
import { removeModel } from "./manage.ts";
import { obtainModel } from "./obtain.ts";
import { openProgressDisplay } from "./progress-display.ts";
import { type HubReference, formatReference, parseReference } from "./reference.ts";
import { ModelStore, type StoredModel } from "./store.ts";

const USAGE = "plank models [list | pull [hf:OWNER/REPO[:QUANT]] | rm hf:OWNER/REPO[:QUANT]]";

/** `plank models`. Returns the exit status. */
export async function runModels(
  [action = "list", name, ...extra]: string[],
  home: string,
  machine: () => Promise<MachineFacts>,
): Promise<number> {
  const store = new ModelStore(home);
  if (action === "list" && name === undefined) {
    console.log(listModels(store, await machine()));
  } else if (action === "pull" && extra.length === 0) {
    const wanted = name === undefined ? suggestModels(await machine()).strongest.model : parseReference(name);
    const model = await pull(wanted, store);
    const { path } = checkStored(model, store);
    const use = isEmbeddingModel(path)
      ? `To search with it, set index.embeddingModel to ${formatReference(model)}`
      : `Run it with: plank -m ${forShell(formatReference(model))}`;
    process.stderr.write(`Ready. ${use}\n`);
    console.log(path);
  } else if (action === "rm" && name !== undefined && extra.length === 0) {
    console.log(removeModel(parseReference(name), store));
  } else {
    throw new UsageError(`Usage: ${USAGE}`);
  }
  return EXIT.done;
}

async function pull(reference: HubReference, store: ModelStore): Promise<StoredModel> {
  const interruption = new AbortController();
  const interrupt = () =>
    interruption.abort(new Failure("Interrupted. Run the same command to resume.", EXIT.interrupted));
  process.once("SIGINT", interrupt);
  process.once("SIGTERM", interrupt);
  using display = await openProgressDisplay();
  return await obtainModel(reference, {
    store,
    signal: interruption.signal,
    emit: (progress) => display.show(progress),
  });
}

/** A reference may hold spaces and brackets, but never a quote. */
function forShell(reference: string): string {
  return /^[\w:/.-]+$/.test(reference) ? reference : `'${reference}'`;
}
