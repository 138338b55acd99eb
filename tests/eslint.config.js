import js from "@eslint/js";
import globals from "globals";

// Paths are relative to the top of the repository, where ESLint is run with `--config`.
export default [
  { ignores: ["**/target", "src/server/pages/vendor"] },
  js.configs.recommended,
  { files: ["src/**"], languageOptions: { globals: globals.browser } },
  { files: ["tests/**"], languageOptions: { globals: globals.node } },
];
