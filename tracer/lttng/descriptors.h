// LTTng keeps descriptors in the host, and writes to them by number. Its -fd library hides them
// from close(), but not from close_range() and closefrom().
#pragma once

// Makes those two leave LTTng's descriptors open. False if they could not be changed.
bool guard_lttng_descriptors();
