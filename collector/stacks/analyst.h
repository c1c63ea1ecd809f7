// The thread that keeps the casebooks. Debug information and source maps can take long to load,
// and sampling must not wait for them. Everything is done in the order that it was handed in.
#pragma once

#include "collector/stacks/casebook.h"

struct analyst;
struct analyst *analyst_start(const struct sampler_options *options); // Which must outlive it.
void analyst_finish(struct analyst *analyst);                         // Waits for all its work.

struct casebook *analyst_open_book(struct analyst *analyst, pid_t pid, int64_t loop,
                                   uint32_t features_off);
void analyst_close_book(struct analyst *analyst, struct casebook *book);

// Takes over what the capture owns. False if it was dropped because too much is waiting.
bool analyst_add(struct analyst *analyst, struct casebook *book, struct capture *capture);
void analyst_ask(struct analyst *analyst, struct casebook *book, const struct inquiry *inquiry);
// Has it start on what was handed in. Captures that no one waits for can so be done in batches.
void analyst_wake(struct analyst *analyst);
