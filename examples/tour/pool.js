const { pbkdf2 } = require('node:crypto');
const { stat } = require('node:fs');

for (let i = 0; i < 4; i++) pbkdf2('password', 'salt', 300000, 32, 'sha256', () => {});
stat(__filename, () => console.log('stat'));
