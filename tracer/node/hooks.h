#pragma once

// Queues the patches to V8, if this program is a Node that we know.
void node_install();
