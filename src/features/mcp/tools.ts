import { Failure, describeError } from "../../core/failure.ts";
import { type Validator, compileSchema } from "../../core/json-schema.ts";
import { type JsonObject, isJsonObject } from "../../core/json.ts";
import type { Tool } from "../../core/tool.ts";
import { toolOutput } from "./content.ts";
import { toolName } from "./names.ts";
import { plainText, simplifySchema } from "./schema.ts";
import type { Server } from "./server.ts";

const LONGEST_DESCRIPTION = 2000;
const MOST_TOOLS = 2000;

/** A server's tools as plank's own. One that is malformed is named and left out. */
export function toolsOf(server: Server, definitions: JsonObject[]): Tool[] {
  if (definitions.length > MOST_TOOLS) {
    server.report(`only its first ${MOST_TOOLS} tools are used`);
  }
  return definitions.slice(0, MOST_TOOLS).flatMap((definition) => {
    try {
      return [remoteTool(server, definition)];
    } catch (error) {
      server.report(
        `the tool ${plainText(String(JSON.stringify(definition.name)), 80)} is left out: ${describeError(error)}`,
      );
      return [];
    }
  });
}

function remoteTool(server: Server, definition: JsonObject): Tool {
  const { name: original, inputSchema: schema = {}, annotations } = definition;
  if (typeof original !== "string" || original === "") {
    throw new Failure("it has no name");
  }
  if (!isJsonObject(schema) || (schema.type ?? "object") !== "object") {
    throw new Failure("its inputSchema does not describe an object");
  }
  const name = toolName(server.name, original);
  const words = [definition.description, definition.title].find((text) => typeof text === "string") ?? "";
  const parameters = simplifySchema(schema);
  const onlyReads = isJsonObject(annotations) && annotations.readOnlyHint === true;
  let validator: Promise<Validator> | undefined;
  return {
    spec: { name, description: plainText(words, LONGEST_DESCRIPTION), parameters },
    core: false,
    example: exampleOf(parameters),
    polls: false,
    readsElsewhere: onlyReads,
    bind: (args) => ({
      effects: onlyReads ? [] : [{ kind: "unknown" }],
      async stage({ signal }) {
        const problem = (await (validator ??= validatorFor(server, name, schema)))(args);
        if (problem !== undefined) {
          throw new Failure(`${name} was not run: ${problem}.\nExpected: ${JSON.stringify(parameters)}`);
        }
        const send = () => server.use(signal, (link) => link.call(original, schema, args, signal));
        return { run: async () => toolOutput(await send(), server.prepareImage) };
      },
    }),
  };
}

async function validatorFor(server: Server, name: string, schema: JsonObject): Promise<Validator> {
  try {
    return await compileSchema({ type: "object", ...schema }, `the schema of ${name}`);
  } catch (error) {
    server.report(`${plainText(describeError(error), 300)}; only the server checks its arguments`);
    return () => undefined;
  }
}

function exampleOf({ required }: JsonObject): JsonObject {
  return Object.fromEntries([required ?? []].flat().map((key: unknown) => [String(key), "…"]));
}

/** Stands in for a tool of a server that is not there, so that the call is answered with the reason. */
export function absentTool(name: string, trouble: string): Tool {
  return {
    spec: { name, description: "", parameters: { type: "object" } },
    core: false,
    example: {},
    polls: false,
    bind: () => ({ effects: [], stage: () => Promise.reject(new Failure(`${trouble} Tell the user.`)) }),
  };
}
