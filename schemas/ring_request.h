// The part of a ring that tells which HTTP request the thread is handling. A URL may hold secrets
// and a ring may outlive its process, so the URL stays in the host's private memory.
#pragma once

#include <stdatomic.h>
#include <stdint.h>

enum { REQUEST_URL_BYTES = 240 };

// The latest message of one parser, in the host's memory.
struct request_line {
    uint64_t parser;
    uint32_t url_size; // May be more than is kept. 0 for a response.
    uint8_t method;    // As llhttp numbers them.
    uint8_t complete;  // The headers have been read, and with them the whole URL.
    uint8_t is_open;   // More of the message is to come.
    char url[REQUEST_URL_BYTES];
};

struct ring_request {
    _Atomic uint64_t serial;         // Goes up before `line`, or what it points to, changes.
    _Atomic uint64_t line;           // The address of the request_line last parsed; 0 before any.
    _Atomic uint64_t callback_ticks; // The start of the outermost span in which that happened.
    _Atomic uint32_t alone;          // That span has parsed no other message.
    _Atomic uint32_t in_handler;     // The parser is calling the application with its headers.
};
