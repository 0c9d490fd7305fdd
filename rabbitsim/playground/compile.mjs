// site.py runs this script in a folder with Pyodide. It compiles the sources in the given archives to bytecode.
import { readFileSync, writeFileSync } from "node:fs";
import { argv } from "node:process";
import { loadPyodide } from "./pyodide.mjs";

const pyodide = await loadPyodide();
pyodide.runPython(readFileSync("bytecode.py", "utf8"));
for (const name of argv.slice(2)) {
  pyodide.FS.writeFile(name, readFileSync(name));
  pyodide.globals.get("compile_archive")(name);
  writeFileSync(name, pyodide.FS.readFile(name));
}
