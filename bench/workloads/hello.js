'use strict';

require('./protocol').serve((request, response) => response.end('hello'));
