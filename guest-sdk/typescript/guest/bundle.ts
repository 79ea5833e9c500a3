// How jco's bundler builds the component. This file runs in Node.js, at build time.
//
// The engine does not report a rejection that nobody handles, so a forgotten `await` would look like success.
// Each call in the author's code whose result is thrown away is therefore passed to `prelude.ts`, which waits for it.

type Node = { type: string; start: number; end: number } & Record<string, any>;

function children(node: Node): Node[] {
  return Object.values(node)
    .flat()
    .filter((child) => typeof child?.type === "string");
}

function isDiscardableCall(node: Node): boolean {
  return node.type === "ChainExpression" || (node.type === "CallExpression" && node.callee.type !== "Super");
}

/** Each expression to wrap, with the function to wrap it in. */
function* discarded(node: Node): Generator<[Node, string]> {
  if (node.type === "ExpressionStatement" && isDiscardableCall(node.expression)) {
    yield [node.expression, "__leveretWatch"];
  } else if (node.type === "UnaryExpression" && node.operator === "void" && isDiscardableCall(node.argument)) {
    yield [node.argument, "__leveretWatch"];
  } else if (node.type === "CallExpression" && node.callee.property?.name === "forEach") {
    const [callback] = node.arguments;
    if (callback !== undefined && callback.type !== "SpreadElement") yield [callback, "__leveretWatchEach"];
  }
  for (const child of children(node)) yield* discarded(child);
}

/** Whether `process.env` is read outside any function: it would be empty, and a default would be baked in. */
function readsEnvOnImport(node: Node): boolean {
  if (node.type.includes("Function") || (node.type === "PropertyDefinition" && !node.static)) return false;
  return (node.object?.name === "process" && node.property?.name === "env") || children(node).some(readsEnvOnImport);
}

function transform(this: { parse(code: string, options: object): Node }, code: string, id: string): string | null {
  const lang = /\.[cm]?([jt]sx?)$/.exec(id)?.[1];
  if (lang === undefined || id.startsWith("\0") || /\/(node_modules|\.leveret)\//.test(id)) return null;
  const program = this.parse(code, { lang });
  if (readsEnvOnImport(program)) {
    throw new Error(`${id} reads process.env on import, which happens at build time: read it in a function`);
  }
  const insertions = [...discarded(program)].flatMap(([{ start, end }, wrapper]) => [
    { at: start, text: ` ${wrapper}(` },
    { at: end, text: ")" },
  ]);
  // Last first, so that earlier positions stay true. At one position, a closing bracket ends up before an opening one.
  insertions.sort((a, b) => b.at - a.at || b.text.length - a.text.length);
  return insertions.reduce((text, { at, text: inserted }) => text.slice(0, at) + inserted + text.slice(at), code);
}

export default {
  external: [/^(contract|leveret):/],
  transform: { target: "es2024" },
  plugins: [{ name: "leveret-watch-promises", transform }],
};
