"use strict";

const js = require("@eslint/js");

module.exports = [
  js.configs.recommended,
  {
    languageOptions: { sourceType: "commonjs" },
    // tsc checks names, and it knows Node's globals.
    rules: { "no-undef": "off" },
  },
];
