//! `split`: cheap reads on the Tokio worker, slow reads and writes on threads that come and go.
//!
//! A database's connections are interchangeable. Readers may hold all but one, which leaves one
//! for the single writer, so neither ever waits for the other.

mod connections;
mod lanes;
mod reader;
mod writer;

use std::sync::Arc;

use async_trait::async_trait;
use rusqlite::Connection;

use self::connections::Connections;
use self::lanes::Lanes;
use self::reader::Reader;
use self::writer::Writer;
use super::{ConnectionSettings, DbError, Driver, Executor, Job, Limits, NewDb, Outcome};

pub fn driver(_: &Limits) -> std::io::Result<Box<dyn Driver>> {
    let lanes = Arc::new(Lanes::new()?);
    super::driver(move |NewDb { first, settings, max_connections }| {
        std::future::ready(Ok(Split::new(first, settings, max_connections, lanes.clone())))
    })
}

pub struct Split {
    reader: Reader,
    writer: Arc<Writer>,
}

impl Split {
    pub fn new(
        first: Connection,
        settings: ConnectionSettings,
        max_connections: u32,
        lanes: Arc<Lanes>,
    ) -> Self {
        let connections = Connections::new(first, settings);
        Self {
            reader: Reader::new(connections.clone(), max_connections as usize - 1, lanes.clone()),
            writer: Writer::new(connections, lanes),
        }
    }
}

#[async_trait]
impl Executor for Split {
    async fn execute(&self, job: Job) -> Result<Outcome, DbError> {
        match &job {
            Job::Read(statement) => self.reader.read(statement.sql, job).await,
            Job::Write(_) => self.writer.write(job).await,
        }
    }
}
