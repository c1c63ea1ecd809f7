-- What stack samples say about stalls, and about all busy time under --profile.

-- A stall has no row here if nothing was learned about it.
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

CREATE TABLE frames (
    id INTEGER PRIMARY KEY,
    function TEXT,
    file TEXT,
    line INTEGER,
    language TEXT NOT NULL,  -- js, wasm or native
    owner TEXT NOT NULL      -- application, dependency or runtime
);
CREATE INDEX frames_by_place ON frames (function, line, file);

-- A stack is its innermost frame and the stack of that frame's caller, which has a lower id.
CREATE TABLE stacks (
    id INTEGER PRIMARY KEY,
    parent INTEGER REFERENCES stacks,
    frame INTEGER NOT NULL REFERENCES frames
);
CREATE INDEX stacks_by_parent ON stacks (parent, frame);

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
CREATE INDEX samples_by_time ON samples (loop, time_ns);

-- The lines around each culprit, as they were when the trace was recorded.
CREATE TABLE source_lines (
    file TEXT NOT NULL,
    line INTEGER NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (file, line)
) WITHOUT ROWID;

-- Each stall with all that is known of it.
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
