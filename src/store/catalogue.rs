//! The settings, tests and setups that results refer to by id.

use rusqlite::{Connection, OptionalExtension, params};

use super::Database;
use crate::{Result, Settings, Setup, Test};

/// The ids of a benchmark's settings, and of its setups and tests in their order.
pub(super) struct Ids {
    pub settings: i64,
    pub setups: Vec<i64>,
    pub tests: Vec<i64>,
}

/// A setup's name without its values. The name of an optimizer from a file may hold colons.
pub(super) fn optimizer_of(setup: &str) -> &str {
    let before_values = setup.split_once('=').and_then(|(before, _)| before.rsplit_once(':'));
    before_values.map_or(setup, |(optimizer, _)| optimizer)
}

impl Database {
    /// Enters all at once, so that ids do not depend on where a benchmark was interrupted.
    pub(super) fn enter(
        &mut self,
        settings: Settings,
        setups: &[Setup],
        tests: &[Test],
    ) -> Result<Ids> {
        self.write(|connection| {
            Ok(Ids {
                settings: enter_settings(connection, settings)?,
                setups: setups
                    .iter()
                    .map(|setup| enter_setup(connection, setup))
                    .collect::<Result<_, _>>()?,
                tests: tests
                    .iter()
                    .map(|test| enter_test(connection, test))
                    .collect::<Result<_, _>>()?,
            })
        })
    }
}

fn enter_settings(connection: &Connection, settings: Settings) -> rusqlite::Result<i64> {
    let Settings { seed, runs, steps, diverged_below, origin } = settings;
    let key = params![seed.to_string(), runs as i64, steps as i64, diverged_below, origin];
    connection.execute("INSERT OR IGNORE INTO settings VALUES (NULL, ?, ?, ?, ?, ?)", key)?;
    connection.query_row(
        "SELECT id FROM settings WHERE (seed, runs, steps, diverged_below, origin) = (?, ?, ?, ?, ?)",
        key,
        |row| row.get(0),
    )
}

fn find(connection: &Connection, table: &str, identity: &str) -> rusqlite::Result<Option<i64>> {
    let mut select =
        connection.prepare_cached(&format!("SELECT id FROM {table} WHERE identity = ?"))?;
    select.query_row([identity], |row| row.get(0)).optional()
}

fn enter_setup(connection: &Connection, setup: &Setup) -> rusqlite::Result<i64> {
    let (identity, name) = (setup.identity(), setup.name());
    if let Some(id) = find(connection, "setups", &identity)? {
        return Ok(id);
    }
    let mut insert = connection.prepare_cached("INSERT INTO setups VALUES (NULL, ?, ?, ?)")?;
    let id = insert.insert([&identity, &name, optimizer_of(&name)])?;
    let mut insert =
        connection.prepare_cached("INSERT OR IGNORE INTO setup_values VALUES (?, ?, ?)")?;
    for (key, value) in setup.values() {
        insert.execute((id, key, value))?;
    }
    Ok(id)
}

fn enter_test(connection: &Connection, test: &Test) -> rusqlite::Result<i64> {
    if let Some(id) = find(connection, "tests", test.identity())? {
        return Ok(id);
    }
    let recipe = test.recipe();
    let is_sampled_code = test.shapes().is_empty() && test.is_random();
    let mut insert = connection
        .prepare_cached("INSERT INTO tests VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
    insert.insert((
        test.identity(),
        test.name(),
        recipe.shapes.to_string(),
        recipe.scale_name(),
        if is_sampled_code { "sampled".to_owned() } else { recipe.noise_name() },
        test.dims() as i64,
        recipe.drift.name(),
        recipe.norm,
        recipe.rotate,
        recipe.curl,
        recipe.mirror,
        test.table().map(|table| crate::to_json(table).to_string()),
    ))
}
