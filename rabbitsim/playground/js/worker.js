// The engine of an exported site: this package in Pyodide, off the page's thread. Its first message has the downloads.

const PARTS = new URL("../../parts/", import.meta.url);

/** @param {string} name */
const load = (name) => import(new URL(name, PARTS).href);

/**
 * Fetch all at once, and tell the page how far that has come.
 * @param {Record<string, number>} sizes By name.
 */
function download(sizes) {
  const total = Object.values(sizes).reduce((sum, size) => sum + size);
  let received = 0;
  const counting = () =>
    new TransformStream({
      transform(chunk, next) {
        postMessage(JSON.stringify({ loading: (received += chunk.length) / total }));
        next.enqueue(chunk);
      },
    });
  /** @param {string} name */
  async function one(name) {
    const { ok, status, body } = await fetch(new URL(name, PARTS));
    if (!ok || !body) throw new Error(`the web server answers ${status} for ${name}`);
    // Not every web server knows this type, and WebAssembly insists on it.
    return new Response(body.pipeThrough(counting()), { headers: { "Content-Type": "application/wasm" } });
  }
  return Object.fromEntries(Object.keys(sizes).map((name) => [name, one(name)]));
}

/** @param {Record<string, number>} sizes */
async function start(sizes) {
  const parts = download(sizes);
  // Pyodide gets its files from what is already on the way, and can ask for nothing else.
  self.fetch = (url) => parts[String(url).split("/").at(-1) ?? ""] ?? Promise.reject(new Error(`no part is ${url}`));
  const packages = parts["packages.zip"].then((response) => response.arrayBuffer()),
    widths = parts["advances.json"].then((response) => response.json());
  const [{ loadPyodide }, module, { instance }] = await Promise.all(
    ["pyodide.js", "pyodide.asm.js", "viz.js"].map(load),
  );
  const [pyodide, viz, archive, advances] = await Promise.all([
    loadPyodide({ indexURL: PARTS.href, createPyodideModule: module.default }),
    instance(),
    packages,
    widths,
    ...Object.values(parts),
  ]);
  pyodide.unpackArchive(archive, "zip", { extractDir: pyodide.runPython("import site; site.getsitepackages()[0]") });
  pyodide.registerJsModule("browser", {
    graphviz: (/** @type {string} */ source, /** @type {string} */ format) => viz.renderString(source, { format }),
    advance: (/** @type {string} */ character, /** @type {boolean} */ bold) => advances[Number(bold)][character],
  });
  return pyodide
    .pyimport("rabbitsim.playground.engine")
    .Playground((/** @type {string} */ reply) => postMessage(reply));
}

/** @type {Promise<{receive: (question: string) => void}> | undefined} */
let playground;
onmessage = ({ data }) => {
  if (!playground) return void (playground = start(data)).catch(() => {}); // the first question hears of it
  playground
    .then((ready) => ready.receive(data))
    .catch((error) => postMessage(JSON.stringify({ failure: String(error).trim().split("\n").at(-1), isFatal: true })));
};
