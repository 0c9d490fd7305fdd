// Reads a JSON list of Mermaid sources on stdin, and prints the labels that Mermaid's own parser finds in each.
const { createRequire } = require("node:module");
const { pathToFileURL } = require("node:url");
const installed = createRequire(require("node:path").resolve(process.env.RABBITSIM_MERMAID, "index.js"));

globalThis.window = new (installed("jsdom").JSDOM)("").window;
globalThis.document = window.document;

import(pathToFileURL(installed.resolve("mermaid"))).then(async ({ default: mermaid }) => {
  const found = [];
  for (const source of JSON.parse(require("node:fs").readFileSync(0, "utf8"))) {
    await mermaid.parse(source);
    const { db } = await mermaid.mermaidAPI.getDiagramFromText(source);
    const texts = db.getActors
      ? [...db.getActors().values()].map(({ description }) => description)
      : [...db.getVertices().values(), ...db.getEdges()].map(({ text }) => text);
    found.push(texts.map(shown));
  }
  console.log(JSON.stringify(found));
});

// Mermaid holds entities in a spelling of its own until it draws them.
function shown(text) {
  const holder = document.createElement("div");
  holder.innerHTML = text.replaceAll("ﬂ°°", "&#").replaceAll("¶ß", ";").replaceAll(/<br\/?>/g, "\n");
  return holder.textContent;
}
