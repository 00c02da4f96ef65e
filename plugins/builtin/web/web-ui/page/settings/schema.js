// From a config's JSON Schema to the fields of a form, and from what was typed there to a JSON Merge Patch.

import { t } from "../i18n.js";

/** A schema may refer to itself, so mappings below this depth are edited as JSON. */
const MAX_DEPTH = 3;

/** @param {unknown} value @returns {value is Dictionary<unknown>} */
const isMapping = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/** @param {unknown} value */
const hasExpression = (value) => JSON.stringify(value ?? null).includes('{"!!js":');

/** Follows a reference, and leaves out the choice of `null`, for which an empty field stands. @param {Schema} schema @param {Schema} root @returns {Schema} */
function resolve(schema, root) {
  const { $ref, anyOf, ...own } = schema;
  const choices = anyOf?.filter(({ type }) => type !== "null");
  if (choices?.length === 1) return { ...resolve(choices[0], root), ...own };
  if (!$ref) return schema;
  return { ...($ref === "#" ? root : root.$defs?.[$ref.replace("#/$defs/", "")]), ...own };
}

/** @param {Schema} schema */
function typeOf({ type }) {
  const types = [type].flat().filter((name) => name !== "null");
  return types.length === 1 ? types[0] : undefined;
}

/** All its values, if they can be listed. @param {Schema} schema @returns {unknown[] | undefined} */
function choicesOf(schema) {
  if ("const" in schema) return [schema.const];
  if (schema.enum) return schema.enum.filter((value) => value !== null);
  if (typeOf(schema) === "boolean") return [true, false];
  const variants = (schema.oneOf ?? schema.anyOf)?.map(choicesOf);
  return variants?.every(Boolean) ? variants.flat() : undefined;
}

/** @param {Schema} schema @param {Schema} root @param {unknown} value @returns {Field["kind"]} */
function kindOf(schema, root, value) {
  const type = typeOf(schema);
  if (isMapping(value) && "!!js" in value) return "expression";
  if (choicesOf(schema)) return "choice";
  if (type === "integer" || type === "number") return type;
  if (type === "string") return "text";
  const isOfWords = type === "array" && typeOf(resolve(schema.items ?? {}, root)) === "string";
  const fitsLines = value === undefined || (Array.isArray(value) && value.length > 0 && value.every((item) => typeof item === "string" && /^\S(.*\S)?$/.test(item)));
  return isOfWords && fitsLines ? "lines" : "json";
}

/** @param {Schema} root @param {unknown} config */
export function fieldsOf(root, config) {
  /** @param {Schema} given @param {string[]} path @param {unknown} value @param {unknown} inherited @param {boolean} required @returns {Field[]} */
  function visit(given, path, value, inherited, required) {
    const schema = isMapping(given) ? resolve(given, root) : {};
    const { properties, oneOf, anyOf, additionalProperties, description } = schema;
    const fallback = inherited ?? schema.default ?? undefined;
    const kind = kindOf(/** @type {Schema} */ (schema), root, value);
    if (kind !== "json" || !properties || oneOf || anyOf || additionalProperties || path.length >= MAX_DEPTH) {
      return [{ path, kind, description, choices: choicesOf(schema), fallback, required, value }];
    }
    return Object.entries(properties).flatMap(([key, property]) => {
      const within = (/** @type {unknown} */ mapping) => (isMapping(mapping) && Object.hasOwn(mapping, key) ? (mapping[key] ?? undefined) : undefined);
      return visit(property, [...path, key], within(value), within(fallback), required && Boolean(schema.required?.includes(key)));
    });
  }
  return visit(root, [], config ?? undefined, undefined, true);
}

/** A value as its field shows it. @param {Field} field @param {any} value @returns {string} */
export function textOf({ kind }, value) {
  if (value === undefined) return "";
  if (kind === "expression") return `!!js ${value["!!js"]}`;
  if (kind === "lines") return value.join("\n");
  return kind === "text" ? String(value) : JSON.stringify(value, null, 2);
}

/** `undefined` for an empty field, which goes back to its default. @param {Field} field @param {string} text */
function valueOf({ kind, path }, text) {
  const name = path.join(".") || "config";
  if (kind === "text") return text || undefined;
  if (!text.trim()) return undefined;
  if (kind === "lines") return text.split("\n").map((line) => line.trim()).filter(Boolean);
  if (kind === "integer" || kind === "number") {
    const number = Number(text.normalize("NFKC"));
    if (kind === "integer" && !Number.isSafeInteger(number)) throw new Error(t("{name} must be a whole number.", { name }));
    if (!Number.isFinite(number)) throw new Error(t("{name} must be a number.", { name }));
    return number;
  }
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(t("{name} is not valid JSON: {cause}", { name, cause: /** @type {Error} */ (error).message }), { cause: error });
  }
}

/** A mapping that loses its last key goes too. @param {unknown} config @param {string[]} path @param {unknown} value @returns {unknown} */
function withValue(config, [key, ...rest], value) {
  if (key === undefined) return value;
  const mapping = isMapping(config) ? config : {};
  const entries = Object.entries({ ...mapping, [key]: withValue(mapping[key], rest, value) }).filter(([, it]) => it !== undefined);
  return entries.length ? Object.fromEntries(entries) : undefined;
}

/** @param {unknown} before @param {unknown} after @returns {unknown} */
function difference(before, after) {
  if (!isMapping(before) || !isMapping(after)) return after ?? null;
  const keys = Object.keys({ ...before, ...after }).filter((key) => JSON.stringify(before[key]) !== JSON.stringify(after[key]));
  return Object.fromEntries(keys.map((key) => [key, difference(before[key], after[key])]));
}

/** Only what the user has changed, so that the rest stays as its layers have it. @param {unknown} config @param {[Field, string][]} edits */
export function mergeOf(config, edits) {
  let edited = config;
  for (const [field, text] of edits) edited = withValue(edited, field.path, valueOf(field, text));
  const merge = difference(config ?? {}, edited ?? {});
  if (hasExpression(merge)) throw new Error(t("A value with a !!js expression can only be changed in its file."));
  return merge;
}
