// An input is a Chrome trace's JSON, which is imported into a trace file.
#include "collector/import/chrome.h"
#include "common/units.h"
#include "tests/fuzz/harness/fuzz.h"

#include <string.h>
#include <unistd.h>

bool fuzz_one(const uint8_t *data, size_t size) {
    g_autofree char *path = g_build_filename(fuzz_folder(), "trace.db", nullptr);
    const struct import_options options = {path, NS_PER_MS};
    struct error err;
    const bool imported = import_chrome_json(data, size, &options, &err) == 0;
    if (!imported && g_str_has_prefix(err.text, "cannot write"))
        g_error("%s", err.text);
    if ((unlink(path) == 0) != imported)
        g_error("a trace must be left exactly if the import works");
    return imported;
}

// clang-format off
#define EVENT(name, phase, us, rest) "{'name':'" name "','ph':'" phase "','pid':1,'ts':" #us rest "}"
#define SLICE(name, us, duration_us, rest) EVENT(name, "X", us, ",'dur':" #duration_us rest) ","
#define DATA(members) ",'args':{'data':{" members "}}"
#define CALL DATA("'functionName':'f','url':'http://u:p@h/a.js?q','lineNumber':3")
#define NODE(id, parent, name, url) "{'id':" #id ",'parent':" #parent \
    ",'callFrame':{'functionName':'" name "','url':'" url "','lineNumber':1}}"
#define NAMED(name) EVENT("thread_name", "M", 0, ",'args':{'name':'" name "'}") ","

static const char *const seeds[] = {
    "[" SLICE("RunTask", 10, 9000, ",'tdur':8000") SLICE("TimerFire", 11, 8000, "")
    SLICE("FunctionCall", 12, 7000, CALL) SLICE("Layout", 20, 900, "") SLICE("MajorGC", 2000, 5, "")
    EVENT("RunMicrotasks", "B", 8100, ",'cat':'v8.execute'") ","
    EVENT("", "E", 8900.5, ",'args':{'microtask_count':2}") "]",

    "[" EVENT("Profile", "P", 1, ",'id':'0x1'" DATA("'startTime':1")) ","
    SLICE("EvaluateScript", 2, 5000, CALL)
    EVENT("ProfileChunk", "P", 9, ",'id':'0x1'" DATA("'cpuProfile':{'nodes':["
        NODE(1, 0, "(root)", "") "," NODE(2, 1, "f", "a.js") "," NODE(3, 2, "", "b.wasm")
        "],'samples':[2,3,1,3]},'timeDeltas':[900,900,-9,900],'lines':[4,0,0,7]")) "]",

    "{'metadata':{'user-agent':'Chrome/120.0','startTime':'2024-01-02T03:04:05Z'},'traceEvents':["
    NAMED("CrRendererMain") SLICE("CommitLoad", 1, 1, DATA("'url':'data:x','isMainFrame':true"))
    EVENT("TracingStartedInBrowser", "I", 1,
          DATA("'frames':[{'processId':1,'url':'a','parent':'F'}]")) ","
    EVENT("FrameCommittedInBrowser", "I", 2, DATA("'processId':1,'url':'b'")) ","
    SLICE("FireAnimationFrame", 5, 50, "") SLICE("Paint", 99, 2000, "")
    EVENT("RunTask", "B", 4000, "") "," EVENT("mark", "i", 9000, "") "]}",

    "{'traceEvents':[" NAMED("DedicatedWorker thread")
    EVENT("TracingSessionIdForWorker", "I", 1, DATA("'url':'w.js'")) ","
    SLICE("EventDispatch", 5, 3000, DATA("'type':'message'"))
    SLICE("FunctionCall", 6, 2000, CALL) SLICE("ParseHTML", 6, 2000, ",'tid':2")
    "null],'metadata':{'trace-capture-datetime':'2024-1-2 3:4:5'}}",
};
// clang-format on

void fuzz_make_seeds() {
    for (size_t i = 0; i < G_N_ELEMENTS(seeds); i++) {
        g_autofree char *json = g_strdelimit(g_strdup(seeds[i]), "'", '"');
        fuzz_seed(json, strlen(json));
    }
}
