import type { Ajv, ErrorObject, Options } from "ajv";
import type { AssistantMessage } from "./conversation.ts";
import { UsageError, describeError } from "./failure.ts";
import { type JsonObject, isJsonObject, parseJson } from "./json.ts";

/** Returns what is wrong with a value, or nothing if it fits. */
export type Validator = (value: unknown) => string | undefined;

/** The form that an agent's final answer must have. */
export interface AnswerShape {
  schema: JsonObject;
  validate: Validator;
}

const MOST_PROBLEMS = 5;
const CONSTRAINTS =
  "type properties required items enum const $ref anyOf oneOf allOf not if additionalProperties";
/** Draft 7 would pass over these without a word. */
const ONLY_IN_2020 = /"(?:prefixItems|dependentRequired|dependentSchemas|unevaluated(?:Items|Properties))":/;

export function propertiesOf(schema: JsonObject): JsonObject {
  return isJsonObject(schema.properties) ? schema.properties : {};
}

export function requiredOf(schema: JsonObject): string[] {
  return Array.isArray(schema.required) ? schema.required.map(String) : [];
}

export const ANY_VALUE = { description: "Any value" };
const HOLD_SCHEMAS = ["items", "prefixItems", "anyOf", "oneOf", "allOf", "additionalProperties"];
const NAME_SCHEMAS = ["properties", "patternProperties", "$defs", "definitions"];

/** The same schema with no `{}` inside. That means any value, but llama.cpp's grammars take it for any object. */
export function withoutEmptySchemas(schema: JsonObject): JsonObject {
  const isEmpty = (value: unknown) => isJsonObject(value) && Object.keys(value).length === 0;
  const inner = (value: unknown): unknown => {
    if (Array.isArray(value)) {
      return value.map(inner);
    }
    return isEmpty(value) ? ANY_VALUE : isJsonObject(value) ? withoutEmptySchemas(value) : value;
  };
  const entries = Object.entries(schema).map(([keyword, value]) => {
    if (keyword === "additionalProperties" && isEmpty(value)) {
      return [keyword, true];
    }
    if (NAME_SCHEMAS.includes(keyword) && isJsonObject(value)) {
      return [keyword, Object.fromEntries(Object.entries(value).map(([name, each]) => [name, inner(each)]))];
    }
    return [keyword, HOLD_SCHEMAS.includes(keyword) ? inner(value) : value];
  });
  return Object.fromEntries(entries) as JsonObject;
}

/** `source` names the schema in errors. */
export async function compileSchema(schema: JsonObject, source: string): Promise<Validator> {
  const { $schema: draft, $async: _async, ...body } = schema;
  if (Object.keys(body).length > 0 && !CONSTRAINTS.split(" ").some((keyword) => keyword in body)) {
    throw new UsageError(`${source} is not a JSON Schema: it has no "type", "properties" or the like.`);
  }
  const isRecent =
    typeof draft === "string" ? /20\d\d-\d\d/.test(draft) : ONLY_IN_2020.test(JSON.stringify(body));
  const ajv = await createAjv(isRecent);
  try {
    const validate = ajv.compile(body);
    return (value) => (validate(value) ? undefined : describeProblems(validate.errors ?? []));
  } catch (error) {
    throw new UsageError(`${source} is not a valid JSON Schema: ${describeError(error)}`);
  }
}

async function createAjv(isRecent: boolean): Promise<Pick<Ajv, "compile">> {
  const options: Options = { strict: false, allErrors: true, validateFormats: false, logger: false };
  return isRecent
    ? new (await import("ajv/dist/2020.js")).Ajv2020(options)
    : new (await import("ajv")).Ajv(options);
}

function describeProblems(errors: ErrorObject[]): string {
  return errors
    .slice(0, MOST_PROBLEMS)
    .map(({ instancePath, message, params }) => {
      const detail: unknown = params.additionalProperty ?? params.allowedValues ?? params.allowedValue;
      const ending = detail === undefined ? "" : ` (${JSON.stringify(detail)})`;
      return `${instancePath || "the value"} ${message}${ending}`;
    })
    .join("; ");
}

/** The JSON in a reply, if it fits, and otherwise what is wrong. */
export function checkAnswer(
  { text, stop }: AssistantMessage,
  validate: Validator,
): { json?: string; problem?: string } {
  // What parses of a reply that was cut, such as the first digits of a number, is not the answer.
  if (stop === "length") {
    return { problem: "it was cut off by the length limit" };
  }
  for (const json of candidates(text)) {
    const parsed = parseJson(json);
    if (parsed !== undefined) {
      const problem = validate(parsed);
      return problem === undefined ? { json } : { problem };
    }
  }
  return { problem: "it is not JSON" };
}

/** Whether all of a text is the answer. A loose schema lets a call through too, so it must name every key. */
export function isWholeAnswer(text: string, { schema, validate }: AnswerShape): boolean {
  const parsed = parseJson(text);
  if (parsed === undefined || validate(parsed) !== undefined) {
    return false;
  }
  const source = JSON.stringify(schema);
  const objects = [parsed].flat().filter(isJsonObject);
  return objects.flatMap(Object.keys).every((key) => source.includes(JSON.stringify(key)));
}

/** The whole text, its only code block, or what lies between its outermost brackets. */
function candidates(text: string): string[] {
  const blocks = [...text.matchAll(/^```\w*\n([^]*?)\n```$/gm)].map((match) => match[1] ?? "");
  const bracketed = text.slice(
    text.search(/[{[]|$/),
    Math.max(text.lastIndexOf("}"), text.lastIndexOf("]")) + 1,
  );
  return [text, ...(blocks.length === 1 ? blocks : []), bracketed].map((candidate) => candidate.trim());
}
