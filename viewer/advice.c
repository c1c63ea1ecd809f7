// What to do about the well-known ways of blocking a loop.
#include "viewer/wording.h"

struct remedy {
    const char *calls; // Patterns, between spaces, for a function or file of the runtime's.
    const char *advice;
};

// The first match wins. Loading a module also reads files and parses JSON, so it stands first.
static const struct remedy remedies[] = {
    {"import()", "Import this module at the top level, so that it loads at start-up."},
    {"require Module._load Module.require node:internal/modules/cjs/loader",
     "Move this require() to the top level, so that it loads at start-up."},
    {"execSync execFileSync spawnSync",
     "Try child_process.execFile or spawn, which let the loop run meanwhile."},
    {"pbkdf2Sync", "Try crypto.pbkdf2, which uses the thread pool."},
    {"scryptSync", "Try crypto.scrypt, which uses the thread pool."},
    {"generateKeyPairSync generateKeySync generatePrimeSync checkPrimeSync hkdfSync "
     "randomFillSync argon2Sync",
     "Try the same crypto function without Sync, which uses the thread pool."},
    {"node:internal/crypto/hash Hash.update",
     "Hash in pieces through a stream, or try crypto.subtle.digest."},
    {"node:internal/crypto/* node:crypto",
     "Try the form with a callback, or crypto.subtle, to use the thread pool."},
    {"node:zlib *zipSync *flateSync *flateRawSync brotli*Sync zstd*Sync",
     "Try the same zlib function without Sync, which uses the thread pool."},
    {"readFileSync", "Try fs.promises.readFile, or read the file once at start-up."},
    {"writeFileSync appendFileSync", "Try fs.promises.writeFile, or a write stream."},
    {"node:internal/console/* node:internal/fs/sync_write_stream",
     "Writing to stdout or stderr can block: log less, or buffer the log."},
    {"node:fs node:internal/fs/*", "Try the same function in fs.promises, which does not block."},
    {"JSON.parse", "Limit the input's size, or parse it as a stream or in a worker."},
    {"JSON.stringify", "Send less at a time, or write the JSON in pieces as a stream."},
    {"RegExp* *RegExp.*", "Check the regular expression for nested repeats, and limit its input."},
    {"Atomics.wait", "Try Atomics.waitAsync, or wait for a message from the worker."},
    {"structuredClone", "Clone less, or transfer buffers instead of copying them."},
    {"Array*.sort Array*.toSorted", "Sort less at a time, keep the data sorted, or use a worker."},
};

static bool matches(const char *patterns, const char *name) {
    if (!name)
        return false;
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    const char *dot = strrchr(valid, '.');
    g_auto(GStrv) each = g_strsplit(patterns, " ", 0);
    for (char **pattern = each; *pattern; pattern++) {
        if (g_pattern_match_simple(*pattern, valid) ||
            (dot && g_pattern_match_simple(*pattern, dot + 1)))
            return true;
    }
    return false;
}

// Only the runtime's frames inside the culprit count: those outside it merely called it.
static bool is_inside(const struct remedy *remedy, const struct stall *stall, const GArray *stack) {
    for (guint i = 0; stall->has_culprit && i < stack->len; i++) {
        const struct source_frame *frame = &g_array_index(stack, struct source_frame, i);
        if (frame->users)
            break;
        if (matches(remedy->calls, frame->function) || matches(remedy->calls, frame->file))
            return true;
    }
    return matches(remedy->calls, stall->native_call);
}

static const char *advice_on_call(struct trace *trace, const struct stall *stall) {
    // Without a native call that holds the stall, the stack is only one of many.
    if (!stall->native_call)
        return nullptr;
    g_autoptr(GArray) stack = trace_stack(trace, stall->stack);
    for (size_t i = 0; i < G_N_ELEMENTS(remedies); i++) {
        if (is_inside(&remedies[i], stall, stack))
            return remedies[i].advice;
    }
    return nullptr;
}

// The culprit is then the module's own code.
static bool is_under_require(struct trace *trace, const struct stall *stall) {
    g_autoptr(GArray) stack = trace_stack(trace, stall->stack);
    for (guint i = 0; stall->has_culprit && i < stack->len; i++) {
        const struct source_frame *frame = &g_array_index(stack, struct source_frame, i);
        if (matches("require", frame->function) && matches("node:internal/modules/*", frame->file))
            return true;
    }
    return false;
}

const char *stall_advice(struct trace *trace, const struct stall *stall) {
    const struct loop *loop = trace_loop(trace, stall->loop);
    const bool in_browser = loop && loop->order == ORDER_BROWSER;
    if (stall->cause == STALL_DESCHEDULED)
        return "Suspect the machine's load, a CPU limit or SIGSTOP before the code.";
    if (stall->phase == PHASE_STARTUP)
        return nullptr;
    const char *advice = advice_on_call(trace, stall);
    if (advice)
        return advice;
    if (is_under_require(trace, stall))
        return "It ran while a module loaded. Call require() at the top level, during start-up.";
    if (stall_starver(stall) == STARVED_BY_QUEUE)
        return in_browser ? "Let the page render now and then: await scheduler.yield()."
                          : "Yield with setImmediate now and then; nextTick and await do not.";
    if (stall_starver(stall) == STARVED_BY_CALLBACKS)
        return "Start fewer at once, so that the work spreads over several iterations.";
    if (stall->cause == STALL_GC)
        return "Allocate less at a time, or keep fewer objects alive.";
    return nullptr;
}
