import type { Ajv, ErrorObject, Options } from "ajv";
import { UsageError, describeError } from "../../core/failure.ts";
import type { JsonObject } from "../../core/json.ts";

/** Returns what is wrong with a value, or nothing if it fits. */
export type Validator = (value: unknown) => string | undefined;

const MOST_PROBLEMS = 5;
const CONSTRAINTS =
  "type properties required items enum const $ref anyOf oneOf allOf not if additionalProperties";
/** Draft 7 would pass over these without a word. */
const ONLY_IN_2020 = /"(?:prefixItems|dependentRequired|dependentSchemas|unevaluated(?:Items|Properties))":/;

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
