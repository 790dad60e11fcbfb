import { embeddedSource, index } from "./support/indexed-source.ts";
import { SEARCH_QUESTIONS } from "./support/search-questions.ts";

/** How often one of the first five results is in the right file. Two results from one file take two places. */
export default async function searchQuality() {
  const space = await embeddedSource();
  const rows = [
    { name: "files of the llama.cpp source", value: space.contents.files, unit: "", atLeast: 300 },
    { name: "model-labelled questions", value: SEARCH_QUESTIONS.length, unit: "" },
  ];
  for (const ranking of ["keywords", "embeddings", "both"]) {
    let found = 0;
    for (const { question, files } of SEARCH_QUESTIONS) {
      const answer = await index(space, "--ranking", ranking, "query", "--", question);
      if (answer.ranking !== ranking) {
        throw new Error(`Asked for ${ranking}, and got ${answer.ranking}: ${answer.notes}`);
      }
      found += Number(answer.hits.slice(0, 5).some(({ path }) => files.includes(path)));
    }
    const value = (100 * found) / SEARCH_QUESTIONS.length;
    const atLeast = ranking === "both" ? 80 : undefined;
    rows.push({ name: `right file in the top five: ${ranking}`, value, unit: "%", atLeast });
  }
  return rows;
}
