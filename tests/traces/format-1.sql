-- A trace in format 1, as `sqlite3 .dump` gives it. Every later release must read it whole.
PRAGMA application_id = 1970697330;
PRAGMA user_version = 1;
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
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
INSERT INTO trace VALUES('record',1799407630690707000,2955149306400,'5c4ca9f7-5565-4229-9e06-1e1d2b75d923',243600736,50000000,0,1,0);
CREATE TABLE later_boots (id TEXT PRIMARY KEY, origin_ns INTEGER NOT NULL) WITHOUT ROWID;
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
INSERT INTO processes VALUES(1,-350021717798081724,24853,24852,'node','/srv/shop/app.js','node 26.15.1');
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
INSERT INTO loops VALUES(1,1,24853,'main','1.52.1','timers_last',1,8227264,243600736,1,5,1,154469824,80903648,0,0);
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
CREATE TABLE phase_totals (
    loop INTEGER NOT NULL REFERENCES loops,
    phase TEXT NOT NULL,
    queue TEXT NOT NULL,
    busy_ns INTEGER NOT NULL,
    count INTEGER NOT NULL,
    jobs INTEGER NOT NULL,
    PRIMARY KEY (loop, phase, queue)
) WITHOUT ROWID;
INSERT INTO phase_totals VALUES(1,'check','none',56800,6,0);
INSERT INTO phase_totals VALUES(1,'closing','none',55456,7,0);
INSERT INTO phase_totals VALUES(1,'outside','none',2872896,0,0);
INSERT INTO phase_totals VALUES(1,'poll','microtask',119990592,1,1);
INSERT INTO phase_totals VALUES(1,'poll','none',186912,2,0);
INSERT INTO phase_totals VALUES(1,'prepare','none',0,3,0);
INSERT INTO phase_totals VALUES(1,'startup','none',30844128,0,0);
INSERT INTO phase_totals VALUES(1,'timers','nexttick',22528,1,1);
INSERT INTO phase_totals VALUES(1,'timers','none',440512,1,0);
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
INSERT INTO callbacks VALUES(1,0,'async','node::tracing::LegacyTracingAgent::LegacyTracingAgent::{lambda#1}::__invoke','/usr/local/bin/node',11200560,0,0,0);
INSERT INTO callbacks VALUES(1,1,'async','node::WorkerThreadsTaskRunner::DelayedTaskScheduler::FlushTasks','/usr/local/bin/node',9785008,0,0,0);
INSERT INTO callbacks VALUES(1,2,'async','node::PerIsolatePlatformData::FlushTasks','/usr/local/bin/node',9766576,1,17440,17440);
INSERT INTO callbacks VALUES(1,3,'async','node::inspector::Agent::Start::{lambda#1}::__invoke','/usr/local/bin/node',11227488,0,0,0);
INSERT INTO callbacks VALUES(1,4,'check','node::Environment::CheckImmediate','/usr/local/bin/node',8308848,3,56800,53280);
INSERT INTO callbacks VALUES(1,5,'async','node::Environment::InitializeLibuv::{lambda#1}::__invoke','/usr/local/bin/node',8335824,0,0,0);
INSERT INTO callbacks VALUES(1,6,'prepare','node::Environment::StartProfilerIdleNotifier::{lambda#1}::__invoke','/usr/local/bin/node',8336080,3,0,0);
INSERT INTO callbacks VALUES(1,7,'check','node::Environment::StartProfilerIdleNotifier::{lambda#2}::__invoke','/usr/local/bin/node',8336112,3,0,0);
INSERT INTO callbacks VALUES(1,8,'fs','node::MakeLibuvRequestCallback::Wrapper','/usr/local/bin/node',8951264,1,120141376,120141376);
INSERT INTO callbacks VALUES(1,9,'timer','node::Environment::RunTimers','/usr/local/bin/node',8316576,1,463040,463040);
INSERT INTO callbacks VALUES(1,10,'timer','node::WorkerThreadsTaskRunner::DelayedTaskScheduler::RunTask','/usr/local/bin/node',9785632,0,0,0);
INSERT INTO callbacks VALUES(1,11,'close','node::WorkerThreadsTaskRunner::DelayedTaskScheduler::TakeTimerTask::{lambda#1}::__invoke','/usr/local/bin/node',9785856,0,0,0);
INSERT INTO callbacks VALUES(1,12,'close','node::Environment::CloseHandle::{lambda#1}::__invoke','/usr/local/bin/node',8336032,6,47904,47168);
INSERT INTO callbacks VALUES(1,13,'close','node::Environment::CloseHandle::{lambda#1}::__invoke','/usr/local/bin/node',11232272,1,7552,7552);
CREATE TABLE gc_totals (
    loop INTEGER NOT NULL REFERENCES loops,
    kind TEXT NOT NULL,
    pauses INTEGER NOT NULL,
    busy_ns INTEGER NOT NULL,
    max_ns INTEGER NOT NULL,
    PRIMARY KEY (loop, kind)
) WITHOUT ROWID;
INSERT INTO gc_totals VALUES(1,'minor',29,3483520,499840);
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
INSERT INTO pool_totals VALUES(1,'fs',6,1,1,3285376,3285376,8288,8288,0);
CREATE TABLE histograms (
    loop INTEGER NOT NULL REFERENCES loops,
    metric TEXT NOT NULL,  -- iteration_busy, timer_lateness or pool_wait
    low_ns INTEGER NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (loop, metric, low_ns)
) WITHOUT ROWID;
INSERT INTO histograms VALUES(1,'iteration_busy',5632,1);
INSERT INTO histograms VALUES(1,'iteration_busy',7424,1);
INSERT INTO histograms VALUES(1,'iteration_busy',47104,1);
INSERT INTO histograms VALUES(1,'iteration_busy',507904,1);
INSERT INTO histograms VALUES(1,'iteration_busy',117440512,1);
INSERT INTO histograms VALUES(1,'pool_wait',3276800,1);
INSERT INTO histograms VALUES(1,'timer_lateness',819200,1);
CREATE TABLE histogram_totals (
    loop INTEGER NOT NULL REFERENCES loops,
    metric TEXT NOT NULL,
    sum_ns INTEGER NOT NULL,
    max_ns INTEGER NOT NULL,
    PRIMARY KEY (loop, metric)
) WITHOUT ROWID;
INSERT INTO histogram_totals VALUES(1,'iteration_busy',120752800,120175360);
INSERT INTO histogram_totals VALUES(1,'pool_wait',3285376,3285376);
INSERT INTO histogram_totals VALUES(1,'timer_lateness',827000,827000);
CREATE TABLE handles (
    loop INTEGER NOT NULL REFERENCES loops,
    type TEXT NOT NULL,
    count INTEGER NOT NULL,
    detail INTEGER,  -- Of one of them: its descriptor, pid or signal.
    seen_ns INTEGER NOT NULL,
    PRIMARY KEY (loop, type)
) WITHOUT ROWID;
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
INSERT INTO rollups VALUES(1,100000000,0,91682048,0,0,0);
INSERT INTO rollups VALUES(1,100000000,100000000,59343104,2,120175360,0);
INSERT INTO rollups VALUES(1,100000000,200000000,3444672,3,516320,0);
INSERT INTO rollups VALUES(1,1000000000,0,154469824,5,120175360,0);
INSERT INTO rollups VALUES(1,60000000000,0,154469824,5,120175360,0);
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
INSERT INTO slow_iterations VALUES(1,1,39107712,159337440,120175360,54368,5,'poll','microtask',X'6420ae290725e00c58c0d1027a40e92607');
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
INSERT INTO stalls VALUES(1,1,1,39162080,120175360,0,'poll','microtask',5,8,120141376,0,1,29,3483520,0,0);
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
INSERT INTO chunks VALUES(1,1,0,8227264,243600736,0,5,1,X'28b52ffd646800e50300120718219037e9fee77ee557775ebf57f6d2fa22dc925e1c2133a61401d4aa901a13bb770a6f9dbd2f2c81ede853112881beb02741187d3ef6c5060b8077c921bdcd2c64964b0ee949f66247dc6e32518a632c1e16ffd886e331a0dfa0fd082be795130a006003e6f6cb2946f8c9e99442131808c80756bc306881118f23fc8328b52ffd24b43d0400b28a1f269029690dfffffffff9291632eb4aef595b4d21f0ad22426288d5ee1f1e1aaded9556b426490a14cdca3cc8d7dddd557c23e45663c1b8cc7b5779ff6e555007c2b4b4c8f4d00e9ad39cc8a1310322cd99181af3d1304ddad214a2858e896812499af3919040625a9ac101880511254d81ca625c007c1b9df5d4733df504020020c805bc0ccbc90f28b52ffd24b4f5010084020101010100000101010100010100000101000100010101000001000100010000010100000100010107000c3bf23002109300edf6c1358a9b58cce6185ad6c91828b52ffd2496b104009fb09fb09fb09fb008011d276f010d01c8a343373418e6072c0403d6b606118d037fe903f51205641c03e34c031ad603ba7d03446c036abd03b36f0320cd03380c03a21403710703052803cbc2035c9c0389eb03e50e03b18f03a7d703186203cb2703ed460330af03a4f403ae5c015c82312155670d010baa074ccf3b81eec0d81a891fbcc20403050209c7052392ec022a19588fc72d588dca');
CREATE TABLE diagnoses (
    stall INTEGER PRIMARY KEY REFERENCES stalls,
    cause TEXT,  -- cpu, wait, gc or descheduled
    cpu_ns INTEGER,  -- The split of the stall by cause.
    wait_ns INTEGER,
    gc_ns INTEGER,
    descheduled_ns INTEGER,
    wait_call TEXT,  -- The system call, with its file or child where known.
    culprit INTEGER REFERENCES frames,
    share REAL,  -- Of the stall that was spent in the culprit or below it, from 0 to 1.
    native_call TEXT,  -- What the culprit was in: JSON.parse, pbkdf2Sync.
    caller INTEGER REFERENCES frames,  -- For a dependency's culprit: the application's nearest frame, or else another package's.
    stack INTEGER REFERENCES stacks,  -- The most sampled one that holds the culprit.
    request TEXT,
    samples INTEGER NOT NULL,
    note TEXT  -- What is missing, and why.
);
INSERT INTO diagnoses VALUES(1,'cpu',105829144,33504,3160150,11152560,NULL,1,1.0,NULL,NULL,1,NULL,22,NULL);
CREATE TABLE frames (
    id INTEGER PRIMARY KEY,
    function TEXT,
    file TEXT,
    line INTEGER,
    language TEXT NOT NULL,  -- js, wasm or native
    owner TEXT NOT NULL      -- application, dependency or runtime
);
INSERT INTO frames VALUES(1,'priceOrders','/srv/shop/app.js',2,'js','application');
CREATE TABLE stacks (
    id INTEGER PRIMARY KEY,
    parent INTEGER REFERENCES stacks,
    frame INTEGER NOT NULL REFERENCES frames
);
INSERT INTO stacks VALUES(1,NULL,1);
CREATE TABLE samples (
    id INTEGER PRIMARY KEY,
    loop INTEGER NOT NULL REFERENCES loops,
    time_ns INTEGER NOT NULL,
    weight_ns INTEGER NOT NULL,  -- The time that it stands for, which ends at time_ns.
    phase TEXT NOT NULL,
    queue TEXT,
    cause TEXT,
    stack INTEGER REFERENCES stacks
);
INSERT INTO samples VALUES(1,1,66734371,27572291,'poll','microtask','cpu',1);
INSERT INTO samples VALUES(2,1,74740824,8006453,'poll','microtask','cpu',1);
INSERT INTO samples VALUES(3,1,82753188,8012364,'poll','microtask','cpu',1);
INSERT INTO samples VALUES(4,1,86788275,4035087,'poll','microtask','cpu',1);
INSERT INTO samples VALUES(5,1,90729806,3941531,'poll','microtask','cpu',1);
INSERT INTO samples VALUES(6,1,94753561,4023755,'poll','microtask','cpu',1);
INSERT INTO samples VALUES(7,1,98759253,4005692,'poll','microtask','cpu',1);
INSERT INTO samples VALUES(8,1,102783078,4023825,'poll','microtask','cpu',1);
INSERT INTO samples VALUES(9,1,106877115,4094037,'poll','microtask','cpu',1);
INSERT INTO samples VALUES(10,1,110712557,3835442,'poll','microtask','cpu',1);
INSERT INTO samples VALUES(11,1,114810280,4097723,'poll','microtask','cpu',1);
INSERT INTO samples VALUES(12,1,118713159,3902879,'poll','microtask','cpu',1);
INSERT INTO samples VALUES(13,1,122710345,3997186,'poll','microtask','cpu',1);
INSERT INTO samples VALUES(14,1,126711467,4001122,'poll','microtask','cpu',1);
INSERT INTO samples VALUES(15,1,130905892,4194425,'poll','microtask','cpu',1);
INSERT INTO samples VALUES(16,1,134707471,3801579,'poll','microtask','cpu',1);
INSERT INTO samples VALUES(17,1,138712451,4004980,'poll','microtask','cpu',1);
INSERT INTO samples VALUES(18,1,142712933,4000482,'poll','microtask','cpu',1);
INSERT INTO samples VALUES(19,1,146939337,4226404,'poll','microtask','cpu',1);
INSERT INTO samples VALUES(20,1,150722432,3783095,'poll','microtask','cpu',1);
INSERT INTO samples VALUES(21,1,154719176,3996744,'poll','microtask','cpu',1);
INSERT INTO samples VALUES(22,1,159337440,4618264,'poll','microtask','cpu',1);
CREATE TABLE source_lines (
    file TEXT NOT NULL,
    line INTEGER NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (file, line)
) WITHOUT ROWID;
INSERT INTO source_lines VALUES('/srv/shop/app.js',1,'function priceOrders() {');
INSERT INTO source_lines VALUES('/srv/shop/app.js',2,'  for (const end = Date.now() + 120; Date.now() < end; );');
INSERT INTO source_lines VALUES('/srv/shop/app.js',3,'}');
INSERT INTO source_lines VALUES('/srv/shop/app.js',4,'require(''node:fs'').stat(''.'', () => Promise.resolve().then(priceOrders));');
CREATE INDEX loops_by_process ON loops (process);
CREATE INDEX rollups_by_age ON rollups (scale_ns, start_ns);
CREATE INDEX slow_iterations_by_busy ON slow_iterations (loop, busy_ns);
CREATE INDEX slow_iterations_by_age ON slow_iterations (start_ns);
CREATE INDEX stalls_by_time ON stalls (loop, start_ns);
CREATE INDEX stalls_by_duration ON stalls (duration_ns);
CREATE INDEX chunks_by_time ON chunks (loop, end_ns, sequence, start_ns);
CREATE INDEX chunks_by_iteration ON chunks (loop, last_iteration, sequence, first_iteration);
CREATE INDEX chunks_by_age ON chunks (near_stall, end_ns);
CREATE INDEX frames_by_place ON frames (function, line, file);
CREATE INDEX stacks_by_parent ON stacks (parent, frame);
CREATE INDEX samples_by_time ON samples (loop, time_ns);
CREATE VIEW stall_details AS
SELECT s.*, p.pid, d.cause, d.cpu_ns, d.wait_ns, d.descheduled_ns, d.wait_call, f.function, f.file,
    f.line, d.share, d.native_call, c.function AS caller_function, c.file AS caller_file,
    c.line AS caller_line, d.stack, d.request, d.samples, d.note
FROM stalls s
JOIN loops l ON l.id = s.loop
JOIN processes p ON p.id = l.process
LEFT JOIN diagnoses d ON d.stall = s.id
LEFT JOIN frames f ON f.id = d.culprit
LEFT JOIN frames c ON c.id = d.caller;
COMMIT;
