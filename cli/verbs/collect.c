#include "cli/verb.h"
#include "collector/daemon/daemon.h"

#include <unistd.h>

static struct daemon_options options = {.alerts_fd = STDOUT_FILENO, .messages_fd = STDERR_FILENO};

static int run(char *const *, struct error *err) {
    return daemon_run(&options, err);
}

static const struct verb collect = {
    .name = "collect",
    .rank = 50,
    .operands = "",
    .purpose = "Watch every traced process of this user, and alert while a loop is stuck.",
    .details = "A process is traced if it runs with LD_PRELOAD=libuvtrace.so and the same "
               "$UVTRACE_DIR.\nEach stall is one JSON line on stdout as it begins, and one as it "
               "ends.\nFILE is continued. It keeps summaries, and every event around each stall.",
    .examples =
        (const struct example[]){{"uvtrace collect -o app.db", "until SIGTERM or Ctrl-C"},
                                 {"uvtrace collect --metrics 127.0.0.1:9464", "for Prometheus"},
                                 {"uvtrace collect --on-stall logger", "send alerts to syslog too"},
                                 {}},
    .flags =
        (const struct flag[]){OUTPUT_FLAG(&options.path),
                              STALL_FLAG(&options.stall_threshold_ns),
                              MAX_SIZE_FLAG(&options.max_bytes),
                              WITHOUT_FLAG(&options.features_off),
                              {"metrics", 0, FLAG_TEXT, &options.metrics_address, "ADDR:PORT",
                               "serve Prometheus metrics there", nullptr},
                              {"on-stall", 0, FLAG_TEXT, &options.hook_command, "CMD",
                               "run it as a stall begins, with the JSON on its stdin", nullptr},
                              {}},
    .run = run,
};
REGISTER_VERB(collect);
