import js from "@eslint/js";

// Users' text must stay text, so nothing on the page may parse a string as markup.
const markupParsers = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "srcdoc"];

export default [
  js.configs.recommended,
  {
    rules: {
      eqeqeq: "error",
      "max-len": ["error", 100],
      "no-eval": "error",
      "no-restricted-properties": [
        "error",
        { object: "document", property: "write" },
        ...markupParsers.map((property) => ({ property, message: "Build nodes with h()." })),
      ],
      "no-shadow": "error",
      "no-undef": "off", // tsc knows the browser's names and checks this.
      "no-var": "error",
      "prefer-const": "error",
    },
  },
];
