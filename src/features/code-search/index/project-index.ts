import { UsageError } from "../../../core/failure.ts";
import type { Answer, IndexParts, Question, Ranking, Work } from "./parts.ts";
import { type Room, describeAnswer } from "./report.ts";
import { Searcher } from "./searcher.ts";

/** For a person, who wants a glance at each result. */
const SCREEN: Room = { tokens: 1500, bytes: 4500 };

/** What `/index` and `plank index` report, as text and as data. */
export interface Outcome {
  ok: boolean;
  text: string;
  data: object;
}

/** The way in to the indexes of this run's trees. It is loaded on first use. */
export class ProjectIndex {
  readonly #parts: IndexParts;
  readonly #searcher: Searcher;

  constructor(parts: IndexParts) {
    this.#parts = parts;
    this.#searcher = new Searcher(parts);
  }

  search(root: string, question: Question, work: Work): Promise<Answer> {
    return this.#searcher.search(root, question, work);
  }

  async command(root: string, argument: string, ranking: Ranking, work: Work): Promise<Outcome> {
    const [, action, text = ""] = /^(\S*)\s*(.*)$/s.exec(argument.trim()) ?? [];
    if (action === "query" && text !== "") {
      const answer = await this.search(root, { text, ranking }, work);
      return { ok: answer.ranking !== undefined, text: describeAnswer(answer, text, SCREEN), data: answer };
    }
    if (text !== "" || !["build", "status", ""].includes(action ?? "")) {
      throw new UsageError("index takes build, status, or query and the text to look for.");
    }
    const { describeBuilt, describeStatus, readStatus } = await import("./status.ts");
    const { buildIndex } = await import("./build.ts");
    const built = action === "build" ? await buildIndex(this.#parts, root, work) : undefined;
    const status = await readStatus(this.#parts, root, work);
    return {
      ok: status.status !== "error" && status.status !== "unavailable",
      text: [...(built ? [describeBuilt(built)] : []), describeStatus(status)].join("\n"),
      data: { ...status, built },
    };
  }
}
