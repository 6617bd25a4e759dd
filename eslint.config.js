import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

export default [
  { ignores: ["target/", ".venv*/", "**/faultdrill-out/"] },
  js.configs.recommended,
  ...typescript.configs.recommended,
  { languageOptions: { globals: globals.node } },
  { files: ["reports/templates/**/*.js"], languageOptions: { sourceType: "script", globals: globals.browser } },
];
