// The folder in which the shim and a collector meet.
#pragma once

// A descriptor, for the caller to close; -1 if the folder cannot be made or is not safe.
int folder_open();

// Looks for a collector, and remembers the answer for collector_listens().
bool folder_probe_collector(int folder);

// Tells a collector that this program runs untraced, and why. The reason has no slash.
void folder_mark_untraced(const char *reason);

// Removes the oldest rings of dead processes, so that they do not pile up while nobody collects.
void folder_sweep(int folder);
