// The imports that jco provides inside a component.

declare module "leveret:host/delivery@0.1.0" {
  export function handler(): string;
  export function timestamp(): bigint | undefined;
  export function expirationMs(): bigint | undefined;
  export function headers(): [string, { tag: string; val: string | number | bigint | boolean | Uint8Array }][];
  export function body(): Uint8Array;
  export function context(key: string): string | undefined;
}

declare module "leveret:host/database@0.1.0" {
  export type Case = { tag: string; val?: unknown };
  export function query(database: string, sql: string, parameters: Case[]): { columns: string[]; rows: Case[][] };
  export function execute(database: string, sql: string, parameters: Case[]): bigint;
}

declare module "leveret:host/logging@0.1.0" {
  export function log(level: string, message: string): void;
  export function enabled(level: string): boolean;
}

declare module "wasi:cli/environment@0.2.10" {
  export function getEnvironment(): [string, string][];
}
