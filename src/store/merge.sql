INSERT OR IGNORE INTO main.settings
SELECT NULL, seed, runs, steps, diverged_below, origin FROM other.settings ORDER BY id;

INSERT OR IGNORE INTO main.tests
SELECT NULL, identity, name, shape, scale, noise, dimensions, drift, norm, rotate, curl, mirror, definition
FROM other.tests ORDER BY id;

INSERT OR IGNORE INTO main.setups
SELECT NULL, identity, name, optimizer FROM other.setups ORDER BY id;

-- The two files give the same things different ids.
CREATE TEMP TABLE settings_ids (theirs INTEGER PRIMARY KEY, ours INTEGER);
INSERT INTO settings_ids SELECT a.id, b.id
FROM other.settings a JOIN main.settings b USING (seed, runs, steps, diverged_below, origin);

CREATE TEMP TABLE test_ids (theirs INTEGER PRIMARY KEY, ours INTEGER);
INSERT INTO test_ids SELECT a.id, b.id FROM other.tests a JOIN main.tests b USING (identity);

CREATE TEMP TABLE setup_ids (theirs INTEGER PRIMARY KEY, ours INTEGER);
INSERT INTO setup_ids SELECT a.id, b.id FROM other.setups a JOIN main.setups b USING (identity);

INSERT OR IGNORE INTO main.setup_values
SELECT ours, key, value FROM other.setup_values JOIN setup_ids ON theirs = setup;

INSERT OR IGNORE INTO main.test_references
SELECT settings_ids.ours, test_ids.ours, reference, reference_lr FROM other.test_references
JOIN settings_ids ON settings_ids.theirs = settings
JOIN test_ids ON test_ids.theirs = test;

-- Cross joins keep the rows in their stored order, in which inserting is quickest.
INSERT OR IGNORE INTO main.results
SELECT settings_ids.ours, test_ids.ours, setup_ids.ours, colour, median_score, progress FROM other.results
CROSS JOIN settings_ids ON settings_ids.theirs = settings
CROSS JOIN test_ids ON test_ids.theirs = test
CROSS JOIN setup_ids ON setup_ids.theirs = setup;

DROP TABLE settings_ids;
DROP TABLE test_ids;
DROP TABLE setup_ids;
