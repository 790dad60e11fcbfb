// Reduces a server's JSON Schema to what every grammar can hold and every chat template can print.
// The result admits all that a call needs; the real schema judges the arguments afterwards.
import { type JsonObject, isJsonObject } from "../../core/json.ts";
import { clipText } from "../../core/text.ts";

const DEEPEST = 6;
const MOST_NODES = 300;
const MOST_PROPERTIES = 64;
const MOST_CHOICES = 64;
const LONGEST_DESCRIPTION = 400;
const TYPES = ["string", "integer", "number", "boolean", "null", "array", "object"];
/** Dropped from the grammar, and told to the model in words. */
const HINTS = "default format pattern minimum maximum minLength maxLength minItems maxItems".split(" ");
const PLAIN_KEY = /^[\w$@.:-]{1,64}$/;
const PLAIN_CHOICE = /^[^\p{C}"\\<[]{0,100}$/u;

interface Walk {
  root: JsonObject;
  nodesLeft: number;
}

export function simplifySchema(root: JsonObject): JsonObject {
  const walk = { root, nodesLeft: MOST_NODES };
  const schema = flatten(root, walk, 0);
  const branches = branchesOf(schema).map((branch) => flatten(branch, walk, 0));
  // Arguments are always one object, so alternatives at the top become optional properties.
  const parts = [...branches, schema];
  const properties = Object.fromEntries(parts.flatMap(propertyEntries));
  const additionalProperties = schema.additionalProperties ?? parts.every((part) => !("properties" in part));
  return simplifyObject({ ...schema, properties, additionalProperties }, walk, 0);
}

/** Chat templates print declarations as they are, so nothing in one may read as a model's marker. */
export function plainText(text: string, length: number): string {
  return clipText(text, length)
    .toWellFormed()
    .replaceAll(/[\s\p{C}]+/gu, " ")
    .replaceAll(/<(?=\S)|\[(?=\/?\w{3,}\])/g, "$& ")
    .trim();
}

function simplify(given: unknown, walk: Walk, depth: number): JsonObject {
  walk.nodesLeft -= 1;
  const schema = flatten(given, walk, 0);
  const hints = HINTS.filter((key) => key in schema).map((key) => `${key} ${JSON.stringify(schema[key])}`);
  const words = [
    typeof schema.description === "string" ? schema.description : [],
    hints.length > 0 ? `(${hints.join(", ")})` : [],
  ].flat();
  const description = words.map((text) => plainText(text, LONGEST_DESCRIPTION)).join(" ");
  return { ...shapeOf(schema, walk, depth), ...(description === "" ? {} : { description }) };
}

function shapeOf(schema: JsonObject, walk: Walk, depth: number): JsonObject {
  const types = typesOf(schema);
  const [type] = types;
  const isSpent = depth >= DEEPEST || walk.nodesLeft <= 0;
  if (types.length !== 1) {
    const branches =
      type === undefined ? branchesOf(schema) : types.map((each) => ({ ...schema, type: each }));
    const shapes = isSpent
      ? []
      : branches.map((branch) => shapeOf(flatten(branch, walk, 0), walk, depth + 1));
    return shapes.length > 0 && shapes.every((shape) => "type" in shape) ? { anyOf: shapes } : {};
  }
  walk.nodesLeft -= 1;
  if (type === "object") {
    return simplifyObject(isSpent ? {} : schema, walk, depth);
  }
  if (type === "array") {
    return { type, items: isSpent || "prefixItems" in schema ? {} : simplify(schema.items, walk, depth + 1) };
  }
  const choices = choicesOf(schema).filter((choice) => typeof choice === "string");
  const isListable = choices.length <= MOST_CHOICES && choices.every((choice) => PLAIN_CHOICE.test(choice));
  return type === "string" && choices.length > 0 && isListable ? { type, enum: choices } : { type };
}

function simplifyObject(schema: JsonObject, walk: Walk, depth: number): JsonObject {
  const described = propertyEntries(schema);
  const undescribed = listOf(schema.required).filter((key) => !described.some(([name]) => name === key));
  const all = [...described, ...undescribed.map((key) => [String(key), {}] as const)];
  const kept = all.filter(([key]) => PLAIN_KEY.test(key)).slice(0, MOST_PROPERTIES);
  const required = kept.map(([key]) => key).filter((key) => listOf(schema.required).includes(key));
  const isOpen =
    kept.length < all.length ||
    Boolean(schema.patternProperties ?? schema.additionalProperties ?? described.length === 0) ||
    (depth > 0 && branchesOf(schema).length > 0);
  return {
    type: "object",
    properties: Object.fromEntries(kept.map(([key, value]) => [key, simplify(value, walk, depth + 1)])),
    ...(required.length > 0 ? { required } : {}),
    ...(isOpen ? { additionalProperties: true } : {}),
  };
}

/** Folds `$ref` and `allOf` into the schema that holds them. */
function flatten(given: unknown, walk: Walk, hops: number): JsonObject {
  if (!isJsonObject(given) || hops > DEEPEST) {
    return {};
  }
  const { $ref: reference, allOf, ...own } = given;
  const others = [...(typeof reference === "string" ? [follow(reference, walk.root)] : []), ...listOf(allOf)];
  if (others.length === 0 || walk.nodesLeft <= 0) {
    return own;
  }
  walk.nodesLeft -= 1;
  const parts = [...others.map((part) => flatten(part, walk, hops + 1)), own];
  return {
    ...Object.fromEntries(parts.flatMap((part) => Object.entries(part))),
    properties: Object.fromEntries(parts.flatMap(propertyEntries)),
    required: parts.flatMap((part) => listOf(part.required)),
  };
}

/** Only a pointer into the schema itself leads anywhere. */
function follow(reference: string, root: JsonObject): unknown {
  const [origin, ...steps] = reference.split("/");
  const step = (value: unknown, key: string): unknown =>
    typeof value === "object" && value !== null
      ? Reflect.get(value, key.replaceAll("~1", "/").replaceAll("~0", "~"))
      : undefined;
  return origin === "#" ? steps.reduce(step, root) : undefined;
}

function typesOf(schema: JsonObject): string[] {
  const stated = TYPES.filter((type) => [schema.type].flat().includes(type));
  if (stated.length > 0) {
    return stated;
  }
  const choices = choicesOf(schema);
  if (choices.length > 0 && choices.every((choice) => typeof choice === "string")) {
    return ["string"];
  }
  return propertyEntries(schema).length > 0 ? ["object"] : [];
}

function choicesOf(schema: JsonObject): unknown[] {
  return "const" in schema ? [schema.const] : listOf(schema.enum);
}

/** Too many alternatives are treated as none, which admits anything. */
function branchesOf(schema: JsonObject): unknown[] {
  const branches = listOf(schema.anyOf ?? schema.oneOf);
  return branches.length <= MOST_CHOICES ? branches : [];
}

function propertyEntries({ properties }: JsonObject): [string, unknown][] {
  return isJsonObject(properties) ? Object.entries(properties) : [];
}

function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}
