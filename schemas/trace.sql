-- The tables of a trace. Times are nanoseconds from the trace's start; NULL means unknown.

CREATE TABLE trace (
    source TEXT NOT NULL,            -- record, collect, recover, lttng or chrome
    start_unix_ns INTEGER NOT NULL,  -- The wall clock at time 0.
    origin_ns INTEGER NOT NULL,      -- The source's own clock at time 0.
    boot_id TEXT,                    -- The boot that origin_ns belongs to.
    end_ns INTEGER NOT NULL DEFAULT 0,
    stall_threshold_ns INTEGER NOT NULL,
    profiled INTEGER NOT NULL DEFAULT 0,
    complete INTEGER NOT NULL DEFAULT 0,  -- 0 while it is being written, or if its writer died.
    dropped_chunks INTEGER NOT NULL DEFAULT 0  -- Detail given up to stay under the size cap.
);

-- Where time 0 lies on the clock of each later boot in which `collect` went on with the trace.
-- Chunks are moved to the clock of trace.origin_ns as they are stored, so readers do not need it.
CREATE TABLE later_boots (id TEXT PRIMARY KEY, origin_ns INTEGER NOT NULL) WITHOUT ROWID;

-- What the reader should know: a program that could not be traced, a disk that was full.
CREATE TABLE notices (text TEXT PRIMARY KEY) WITHOUT ROWID;

CREATE TABLE processes (
    id INTEGER PRIMARY KEY,
    key INTEGER NOT NULL UNIQUE,  -- Tells apart processes that had the same pid.
    pid INTEGER NOT NULL,
    parent_pid INTEGER,
    program TEXT NOT NULL,
    script TEXT,
    runtime TEXT
);

CREATE TABLE loops (
    id INTEGER PRIMARY KEY,
    process INTEGER NOT NULL REFERENCES processes,
    tid INTEGER NOT NULL,
    role TEXT NOT NULL,  -- main, worker or thread
    libuv TEXT,
    phase_order TEXT NOT NULL,  -- timers_first, timers_last or browser
    queues_traced INTEGER NOT NULL,  -- 0 if the loop has queues whose drains could not be seen.
    start_ns INTEGER NOT NULL,
    end_ns INTEGER NOT NULL,  -- How far the loop has been followed.
    ended INTEGER NOT NULL DEFAULT 0,
    iterations INTEGER NOT NULL DEFAULT 0,
    nested_runs INTEGER NOT NULL DEFAULT 0,
    busy_ns INTEGER NOT NULL DEFAULT 0,
    waiting_ns INTEGER NOT NULL DEFAULT 0,
    lost_events INTEGER NOT NULL DEFAULT 0,
    jobs_in_flight INTEGER NOT NULL DEFAULT 0  -- Given to the pool, and not delivered by end_ns.
);
CREATE INDEX loops_by_process ON loops (process);

-- How far `collect` has read each loop's ring, so that the next one can carry on from there.
CREATE TABLE ring_cursors (
    loop INTEGER PRIMARY KEY REFERENCES loops,
    ring TEXT NOT NULL,
    slot INTEGER NOT NULL,
    events INTEGER NOT NULL
);

CREATE TABLE degraded (
    loop INTEGER NOT NULL REFERENCES loops,
    feature TEXT NOT NULL,
    reason TEXT NOT NULL,
    PRIMARY KEY (loop, feature)
) WITHOUT ROWID;

-- Busy time by phase and by the queue that was draining. For the queue 'none', `count` is
-- callbacks; for the others it is drains.
CREATE TABLE phase_totals (
    loop INTEGER NOT NULL REFERENCES loops,
    phase TEXT NOT NULL,
    queue TEXT NOT NULL,
    busy_ns INTEGER NOT NULL,
    count INTEGER NOT NULL,
    jobs INTEGER NOT NULL,
    PRIMARY KEY (loop, phase, queue)
) WITHOUT ROWID;

-- The native functions that libuv calls. Spans name them by `site`.
CREATE TABLE callbacks (
    loop INTEGER NOT NULL REFERENCES loops,
    site INTEGER NOT NULL,
    kind TEXT NOT NULL,
    function TEXT,
    module TEXT,
    module_offset INTEGER,
    calls INTEGER NOT NULL DEFAULT 0,
    busy_ns INTEGER NOT NULL DEFAULT 0,
    max_ns INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (loop, site)
) WITHOUT ROWID;

CREATE TABLE gc_totals (
    loop INTEGER NOT NULL REFERENCES loops,
    kind TEXT NOT NULL,
    pauses INTEGER NOT NULL,
    busy_ns INTEGER NOT NULL,
    max_ns INTEGER NOT NULL,
    PRIMARY KEY (loop, kind)
) WITHOUT ROWID;

-- `detail` is the site of a work job's function, or the uv_fs_type of a file job. Waits and run
-- times cover the `timed` jobs: those that a pool thread was seen to run.
CREATE TABLE pool_totals (
    loop INTEGER NOT NULL REFERENCES loops,
    kind TEXT NOT NULL,  -- work, fs, getaddrinfo, getnameinfo or random
    detail INTEGER NOT NULL,
    jobs INTEGER NOT NULL,
    timed INTEGER NOT NULL,
    wait_ns INTEGER NOT NULL,
    max_wait_ns INTEGER NOT NULL,
    run_ns INTEGER NOT NULL,
    max_run_ns INTEGER NOT NULL,
    full_run_ns INTEGER NOT NULL,  -- Of run_ns, the part while a job waited for as long as a stall.
    PRIMARY KEY (loop, kind, detail)
) WITHOUT ROWID;

CREATE TABLE histograms (
    loop INTEGER NOT NULL REFERENCES loops,
    metric TEXT NOT NULL,  -- iteration_busy, timer_lateness or pool_wait
    low_ns INTEGER NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (loop, metric, low_ns)
) WITHOUT ROWID;

CREATE TABLE histogram_totals (
    loop INTEGER NOT NULL REFERENCES loops,
    metric TEXT NOT NULL,
    sum_ns INTEGER NOT NULL,
    max_ns INTEGER NOT NULL,
    PRIMARY KEY (loop, metric)
) WITHOUT ROWID;

-- What kept each loop alive when it was last looked at. The type 'request' counts requests.
CREATE TABLE handles (
    loop INTEGER NOT NULL REFERENCES loops,
    type TEXT NOT NULL,
    count INTEGER NOT NULL,
    detail INTEGER,  -- Of one of them: its descriptor, pid or signal.
    seen_ns INTEGER NOT NULL,
    PRIMARY KEY (loop, type)
) WITHOUT ROWID;

-- Busy time in slots of 100 ms, 1 s and 1 min. A slot in which the loop only waited has no row.
CREATE TABLE rollups (
    loop INTEGER NOT NULL REFERENCES loops,
    scale_ns INTEGER NOT NULL,
    start_ns INTEGER NOT NULL,
    busy_ns INTEGER NOT NULL,
    iterations INTEGER NOT NULL,  -- That ended in the slot.
    max_iteration_ns INTEGER NOT NULL,
    lost_events INTEGER NOT NULL,
    PRIMARY KEY (loop, scale_ns, start_ns)
) WITHOUT ROWID;
CREATE INDEX rollups_by_age ON rollups (scale_ns, start_ns);

-- The busiest iterations of each second, and all that took a fifth of the threshold and 1 ms.
CREATE TABLE slow_iterations (
    loop INTEGER NOT NULL REFERENCES loops,
    number INTEGER NOT NULL,
    start_ns INTEGER NOT NULL,
    end_ns INTEGER NOT NULL,
    busy_ns INTEGER NOT NULL,
    waiting_ns INTEGER NOT NULL,
    callbacks INTEGER NOT NULL,
    phase TEXT NOT NULL,  -- Where most of the busy time went.
    queue TEXT NOT NULL,
    sums BLOB NOT NULL,  -- Busy time by phase and by queue; see schemas/iteration_sums.h.
    PRIMARY KEY (loop, number)
) WITHOUT ROWID;
CREATE INDEX slow_iterations_by_busy ON slow_iterations (loop, busy_ns);
CREATE INDEX slow_iterations_by_age ON slow_iterations (start_ns);

CREATE TABLE stalls (
    id INTEGER PRIMARY KEY,
    loop INTEGER NOT NULL REFERENCES loops,
    iteration INTEGER,
    start_ns INTEGER NOT NULL,
    duration_ns INTEGER NOT NULL,  -- A lower bound while ongoing.
    ongoing INTEGER NOT NULL,
    phase TEXT NOT NULL,
    queue TEXT,
    callbacks INTEGER NOT NULL,
    site INTEGER,  -- Of the longest callback, which took site_ns.
    site_ns INTEGER,
    nexttick_jobs INTEGER NOT NULL,
    microtask_jobs INTEGER NOT NULL,
    gc_pauses INTEGER NOT NULL,
    gc_ns INTEGER NOT NULL,
    -- Short timers, immediates or messages that Node ran by the hundred in one libuv callback.
    crowd_callbacks INTEGER NOT NULL,
    crowd_ns INTEGER NOT NULL
);
CREATE INDEX stalls_by_time ON stalls (loop, start_ns);
CREATE INDEX stalls_by_duration ON stalls (duration_ns);

-- Every event, compressed; see schemas/chunk.h. Each chunk opens with the loop's state.
CREATE TABLE chunks (
    id INTEGER PRIMARY KEY,
    loop INTEGER NOT NULL REFERENCES loops,
    sequence INTEGER NOT NULL,  -- Consecutive within a loop, unless detail was dropped.
    start_ns INTEGER NOT NULL,
    end_ns INTEGER NOT NULL,
    first_iteration INTEGER NOT NULL,
    last_iteration INTEGER NOT NULL,
    near_stall INTEGER NOT NULL,
    words BLOB NOT NULL
);
CREATE INDEX chunks_by_time ON chunks (loop, end_ns, sequence, start_ns);
CREATE INDEX chunks_by_iteration ON chunks (loop, last_iteration, sequence, first_iteration);
CREATE INDEX chunks_by_age ON chunks (near_stall, end_ns);
