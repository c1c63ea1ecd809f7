// Writes lines to a descriptor from a thread of its own, so that a full pipe delays nobody.
#pragma once

struct outlet;
struct outlet *outlet_open(int fd);
// Gives what is queued a moment to be written. Accepts NULL.
void outlet_close(struct outlet *outlet);

// From any thread. Adds the newline. Returns how many older lines had to be dropped for it.
unsigned outlet_write(struct outlet *outlet, const char *line);
// A line for a person: "uvtrace: " and the text, with control characters spelled out.
[[gnu::format(printf, 2, 3)]] void outlet_say(struct outlet *outlet, const char *format, ...);
