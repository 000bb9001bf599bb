import { appendFileSync, readFileSync } from "node:fs";
import { defineConfig } from "vite";

const OUT = "../internal/app/dashboard/dist";

/** These packages have no licence file for Vite to list: their notices head their sources. */
function addNotices() {
  const sources = [
    "@bufbuild/protobuf/dist/esm/index.js",
    "@bufbuild/protobuf/dist/esm/wire/varint.js",
    "@connectrpc/connect/dist/esm/index.js",
  ];
  for (const source of sources) {
    const notice = /^(\/\/.*\n)+/.exec(readFileSync(`node_modules/${source}`, "utf8"))?.[0];
    if (!notice) throw new Error(`${source} no longer begins with its notice`);
    appendFileSync(`${OUT}/licences.txt`, `\n## The notice of ${source}\n\n${notice.replace(/^\/\/ ?/gm, "")}`);
  }
  appendFileSync(`${OUT}/licences.txt`, `\n## Apache-2.0\n\n${readFileSync("../LICENSE", "utf8")}`);
}

export default defineConfig({
  // Relative addresses let a proxy serve it under any path.
  base: "./",
  plugins: [{ name: "notices", apply: "build", writeBundle: addNotices }],
  build: {
    outDir: OUT,
    emptyOutDir: true,
    assetsInlineLimit: 0,
    chunkSizeWarningLimit: 1000,
    modulePreload: false,
    license: { fileName: "licences.txt" },
    rolldownOptions: {
      checks: { moduleLevelDirective: false, bundlerTimings: false },
      output: { entryFileNames: "dashboard.js", assetFileNames: "[name][extname]" },
    },
  },
  server: { proxy: { "^/underspan\\.v1\\.": "http://localhost:4320" } },
});
