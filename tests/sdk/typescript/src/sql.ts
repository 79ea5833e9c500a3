// The probe's use of a database.

import { Database, Jsonb, isDatabaseError, toJson } from "#leveret";
import type { Json } from "#leveret";

const main = new Database("main");

/** Stores a value of each type, and says whether each came back as it went. */
export function values(): Json {
  const big = 9_007_199_254_740_993n;
  const moment = "2030-01-31T12:00:00.25Z";
  const sent = {
    nothing: undefined,
    flag: true,
    big,
    half: 0.5,
    bytes: new Uint8Array([0, 255]),
    words: ['a"b', null],
    document: new Jsonb([{ big }]),
    money: "12345678901234567890.10",
    id: "00112233-4455-6677-8899-aabbccddeeff",
    day: "2030-01-31",
    moment: new Date(moment),
    span: "P0M-1DT0.5S",
  };
  const insert = "INSERT INTO things VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12) RETURNING *";
  const rows = main.query(insert, Object.values(sent));
  const others = main.queryFirst("SELECT $1 a, $2 b, $3 c", [7, { k: 1 }, 2n ** 70n]);
  const same =
    toJson(rows) === toJson([{ ...sent, nothing: null, document: [{ big }], moment }]) &&
    rows[0]?.bytes instanceof Uint8Array &&
    others?.a === 7 &&
    toJson([others.b, others.c]) === toJson([{ k: 1 }, String(2n ** 70n)]);
  return [same, main.execute("UPDATE things SET flag = flag"), main.queryFirst("SELECT WHERE false") === undefined];
}

export function errors(): Json {
  main.execute("SAVEPOINT before");
  try {
    main.execute("INSERT INTO things (big) VALUES (1), (1)");
  } catch (error) {
    if (!isDatabaseError(error)) throw error;
    main.execute("ROLLBACK TO before");
    return [error.sqlstate, error.constraint ?? null, error.detail ?? null];
  }
  return [];
}

export function run(sql: string): void {
  main.execute(sql);
}
