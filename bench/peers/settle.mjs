// Holds the program back until a peer's watchdog thread has loaded, as it has in any service.
import { setTimeout } from 'node:timers/promises';
import { isMainThread } from 'node:worker_threads';

if (isMainThread) await setTimeout(1500);
