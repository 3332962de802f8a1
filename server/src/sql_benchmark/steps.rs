//! The nine users-and-orders steps, after the benchmark of ic-rusqlite.

use anyhow::Result;
use rosetta_protocol::sql_benchmark::STEP_COUNT;
use rusqlite::types::Value;
use rusqlite::{Connection, Params, StatementStatus};

pub const SCHEMA: &str = "
    CREATE TABLE users (
        user_id INTEGER PRIMARY KEY AUTOINCREMENT, username TEXT NOT NULL, email TEXT NOT NULL,
        created_at TEXT NOT NULL);
    CREATE TABLE orders (
        order_id INTEGER PRIMARY KEY AUTOINCREMENT, user_id INTEGER NOT NULL REFERENCES users,
        amount REAL NOT NULL, created_at TEXT NOT NULL);";
const ORDERS_PER_USER: u32 = 10;

/// What a step has done so far.
pub struct Work<'a> {
    pub connection: &'a Connection,
    /// The number of users is 100,000 at full size. Every other number follows from it.
    pub users: u32,
    pub rows: u64,
    pub vm_steps: u64,
}

pub struct Step {
    pub name: &'static str,
    /// This SQL runs before the step, and is not timed.
    pub before: &'static str,
    pub run: fn(&mut Work<'_>) -> Result<()>,
    /// Computes the rows that the step must touch from the number of users.
    pub expected_rows: fn(u32) -> u32,
    pub end: &'static str,
}

const fn step(
    name: &'static str,
    expected_rows: fn(u32) -> u32,
    run: fn(&mut Work<'_>) -> Result<()>,
) -> Step {
    Step { name, before: "", run, expected_rows, end: "COMMIT" }
}

/// Each step is one transaction.
pub const STEPS: [Step; STEP_COUNT] = [
    step(
        "insert users",
        |users| users,
        |work| {
            let user = |n| (format!("user{n}"), format!("user{n}@example.com"), n);
            let sql =
                "INSERT INTO users VALUES (NULL, ?1, ?2, datetime(1704067200 + ?3, 'unixepoch'))";
            work.execute(sql, (1..=work.users).map(user))
        },
    ),
    step("insert orders", |users| users * ORDERS_PER_USER, insert_all_orders),
    step(
        "create indexes",
        |_| 0,
        |work| {
            work.fetch("CREATE INDEX users_by_email ON users (email)", [])?;
            work.fetch("CREATE INDEX orders_by_user ON orders (user_id)", [])
        },
    ),
    step(
        "join",
        |users| (users / 100 - 1) * ORDERS_PER_USER,
        |work| {
            let sql = "SELECT u.user_id, u.username, o.order_id, o.amount FROM users u
                   JOIN orders o USING (user_id) WHERE u.user_id < ?1 ORDER BY o.created_at DESC";
            work.fetch(sql, [work.users / 100])
        },
    ),
    step(
        "select like",
        |users| users,
        |work| work.fetch("SELECT * FROM users WHERE email LIKE 'user%'", []),
    ),
    // These orders go to the last users, so that the next step deletes the same rows as in the
    // original.
    step(
        "insert a few orders",
        |users| users / 1000,
        |work| insert_orders(work, work.users - work.users / 1000..work.users),
    ),
    step(
        "delete a few orders",
        |users| users / 1000 * ORDERS_PER_USER,
        |work| work.execute("DELETE FROM orders WHERE user_id <= ?1", [[work.users / 1000]]),
    ),
    Step {
        // The last step's row count needs order ids that start from 1 again.
        before: "DELETE FROM orders; DELETE FROM sqlite_sequence WHERE name = 'orders'",
        ..step("insert indexed orders", |users| users * ORDERS_PER_USER, insert_all_orders)
    },
    Step {
        end: "ROLLBACK",
        ..step(
            "delete and roll back",
            |users| users,
            |work| {
                work.execute(
                    "DELETE FROM orders WHERE order_id > ?1",
                    [[work.users * (ORDERS_PER_USER - 1)]],
                )
            },
        )
    },
];

/// How many orders must be there after the last step.
pub fn final_orders(users: u32) -> u32 {
    users * ORDERS_PER_USER
}

fn insert_all_orders(work: &mut Work<'_>) -> Result<()> {
    insert_orders(work, 0..work.users * ORDERS_PER_USER)
}

fn insert_orders(work: &mut Work<'_>, numbers: std::ops::Range<u32>) -> Result<()> {
    let users = work.users;
    let sql = "INSERT INTO orders VALUES (NULL, ?1, ?2, datetime(1704067200 + ?3, 'unixepoch'))";
    work.execute(sql, numbers.map(|n| (n % users + 1, f64::from(n % 10_000) / 100.0, n)))
}

impl Work<'_> {
    /// Runs one prepared statement with each set of parameters.
    fn execute(
        &mut self,
        sql: &str,
        all_params: impl IntoIterator<Item = impl Params>,
    ) -> Result<()> {
        let mut statement = self.connection.prepare(sql)?;
        for params in all_params {
            self.rows += statement.execute(params)? as u64;
        }
        self.vm_steps += statement.get_status(StatementStatus::VmStep) as u64;
        Ok(())
    }

    /// Reads every column of every row.
    fn fetch(&mut self, sql: &str, params: impl Params) -> Result<()> {
        let mut statement = self.connection.prepare(sql)?;
        let width = statement.column_count();
        let read = |row: &rusqlite::Row<'_>| {
            (0..width).try_for_each(|column| row.get::<_, Value>(column).map(drop))
        };
        for row in statement.query_map(params, read)? {
            row?;
            self.rows += 1;
        }
        self.vm_steps += statement.get_status(StatementStatus::VmStep) as u64;
        Ok(())
    }
}
