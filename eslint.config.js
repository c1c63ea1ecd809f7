const js = require('@eslint/js');
const globals = require('globals');

module.exports = [
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  { files: ['**/*.js'], languageOptions: { sourceType: 'commonjs' } },
  // Programs that exist to be traced spin in empty loops and throw results away.
  {
    files: ['tests/**', 'examples/**', 'bench/**'],
    rules: { 'no-empty': 'off', 'no-unused-vars': 'off' },
  },
];
