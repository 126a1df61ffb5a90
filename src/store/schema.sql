CREATE TABLE settings (
    id INTEGER PRIMARY KEY,
    seed TEXT NOT NULL, -- in decimal, since it may not fit a signed integer
    runs INTEGER NOT NULL,
    steps INTEGER NOT NULL,
    diverged_below REAL NOT NULL,
    origin REAL NOT NULL,
    UNIQUE (seed, runs, steps, diverged_below, origin)
);

CREATE TABLE tests (
    id INTEGER PRIMARY KEY,
    identity TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    shape TEXT NOT NULL,
    scale TEXT NOT NULL,
    noise TEXT NOT NULL,
    dimensions INTEGER NOT NULL,
    drift TEXT NOT NULL,
    norm REAL NOT NULL,
    rotate INTEGER NOT NULL,
    curl REAL NOT NULL,
    mirror INTEGER NOT NULL,
    definition TEXT -- as JSON, for a test given as a table
);

CREATE TABLE setups (
    id INTEGER PRIMARY KEY,
    identity TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    optimizer TEXT NOT NULL
);

CREATE TABLE setup_values (
    setup INTEGER NOT NULL REFERENCES setups,
    key TEXT NOT NULL,
    value REAL NOT NULL,
    PRIMARY KEY (setup, key)
) WITHOUT ROWID;

CREATE TABLE test_references (
    settings INTEGER NOT NULL REFERENCES settings,
    test INTEGER NOT NULL REFERENCES tests,
    reference REAL NOT NULL,
    reference_lr REAL NOT NULL,
    PRIMARY KEY (settings, test)
) WITHOUT ROWID;

CREATE TABLE results (
    settings INTEGER NOT NULL REFERENCES settings,
    test INTEGER NOT NULL REFERENCES tests,
    setup INTEGER NOT NULL REFERENCES setups,
    colour TEXT, -- null, like median_score, if the test is unscorable
    median_score REAL,
    progress BLOB NOT NULL, -- a little-endian float64 for each run, or one if all runs are alike
    PRIMARY KEY (settings, test, setup)
) WITHOUT ROWID;

CREATE VIEW experiments AS
SELECT setups.name AS setup, optimizer, tests.name AS test, shape, scale, noise, dimensions, drift,
    colour, median_score, reference, reference_lr, seed, runs, steps, diverged_below, origin,
    results.setup AS setup_id, results.test AS test_id, progress
FROM results
JOIN test_references USING (settings, test)
JOIN settings ON settings.id = results.settings
JOIN tests ON tests.id = results.test
JOIN setups ON setups.id = results.setup;
