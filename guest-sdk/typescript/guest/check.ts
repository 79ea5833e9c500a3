// Checks on what leaves a handler. The bindings would wrap or coerce a wrong value, or abort without naming it.

import { toJson } from "../json.ts";

/** A value on its way to or from the bindings, which have no types. */
export type Raw = any;

/** `Array.from`, without the cost of an iterator. */
export function list(items: ArrayLike<Raw>, convert: (item: Raw) => Raw): Raw[] {
  const converted: Raw[] = [];
  for (let index = 0; index < items.length; index++) converted.push(convert(items[index]));
  return converted;
}

export function wrong(value: unknown, expected: string, place: string): never {
  throw new TypeError(`${place} must be ${expected}, not ${value === null ? "null" : typeof value}`);
}

export function primitive(value: unknown, type: "string" | "number" | "boolean", place: string): Raw {
  return typeof value === type ? value : wrong(value, `a ${type}`, place);
}

export function integer(value: unknown, least: bigint, most: bigint, place: string): bigint {
  if (typeof value !== "bigint" && !Number.isSafeInteger(value)) wrong(value, "a whole number", place);
  const whole = BigInt(value as number | bigint);
  if (whole < least || whole > most) throw new RangeError(`${place} must be between ${least} and ${most}`);
  return whole;
}

export function object(value: unknown, place: string): Raw {
  const isPlain = typeof value === "object" && value !== null && !(Symbol.iterator in value);
  return isPlain ? value : wrong(value, "a plain object", place);
}

/** A property whose name every object inherits, such as `constructor`. */
export function own(value: Raw, key: string): Raw {
  return Object.hasOwn(value, key) ? value[key] : undefined;
}

export function array(value: unknown, place: string): Raw[] {
  return Array.isArray(value) ? value : wrong(value, "an array", place);
}

export function fixed(value: unknown, length: number, place: string): Raw[] {
  const items = array(value, place);
  if (items.length !== length) throw new RangeError(`${place} must have ${length} items, not ${items.length}`);
  return items;
}

export function bytes(value: unknown, place: string): Uint8Array {
  return value instanceof Uint8Array ? value : wrong(value, "a Uint8Array", place);
}

export function oneOf(value: unknown, cases: ReadonlyMap<unknown, string>, place: string): string {
  const name = cases.get(value);
  if (name === undefined) throw new RangeError(`${place} must be one of ${JSON.stringify([...cases.keys()])}`);
  return name;
}

export function json(value: unknown, place: string): { jsonText: string } {
  return { jsonText: toJson(value) ?? wrong(value, "JSON", place) };
}
