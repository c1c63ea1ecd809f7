'use strict';
const http = require('node:http');

require('./protocol').serve(http.createServer((request, response) => response.end('hello')));
