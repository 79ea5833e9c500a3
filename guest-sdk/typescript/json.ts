// JSON that keeps 64-bit integers exact.

/** Any JSON value. An integer that a `number` would round is a `bigint`. */
export type Json = null | boolean | number | bigint | string | Json[] | { [key: string]: Json | undefined };

const { rawJSON } = JSON as unknown as { rawJSON(text: string): unknown };

/** As `JSON.parse`, but an integer that a `number` would round becomes a `bigint`. */
export function parseJson(text: string): Json {
  // A reviver is slow, and a shorter integer always fits.
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value: unknown, { source = "" }: { source?: string } = {}) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value,
  );
}

/** As `JSON.stringify`, but writes a `bigint` as a number, and refuses `NaN` and the infinities. */
export function toJson(value: unknown): string {
  return JSON.stringify(value, (key, member: unknown) => {
    if (typeof member === "number" && !Number.isFinite(member)) {
      throw new RangeError(`JSON cannot hold ${member}${key && `, the value of ${JSON.stringify(key)}`}`);
    }
    return typeof member === "bigint" ? rawJSON(String(member)) : member;
  });
}
