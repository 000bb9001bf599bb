import { defineConfig } from "vite";

export default defineConfig({
  // Relative addresses let a proxy serve it under any path.
  base: "./",
  build: {
    outDir: "../internal/dashboard/dist",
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
