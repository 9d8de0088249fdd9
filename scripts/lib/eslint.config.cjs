const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  js.configs.recommended,
  {
    rules: {
      eqeqeq: ["error", "smart"],
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  { ignores: ["admin/**", "wordpress/**"], languageOptions: { globals: globals.node } },
  { files: ["wordpress/**/*.js"], languageOptions: { globals: globals.browser } },
  {
    files: ["admin/**/*.js"],
    languageOptions: { globals: globals.browser },
    rules: {
      // Users' text must stay text, so nothing is ever parsed as HTML.
      "no-restricted-properties": [
        "error",
        { property: "innerHTML" },
        { property: "outerHTML" },
        { property: "insertAdjacentHTML" },
      ],
    },
  },
];
