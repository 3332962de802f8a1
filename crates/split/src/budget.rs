//! A limit that many holders share, such as that of all page caches together.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub(crate) struct Budget {
    pub limit: u64,
    used: AtomicU64,
}

impl Budget {
    pub fn new(limit: u64) -> Arc<Self> {
        Arc::new(Self { limit, used: AtomicU64::new(0) })
    }

    pub fn used(&self) -> u64 {
        self.used.load(Relaxed)
    }

    pub fn is_exceeded(&self) -> bool {
        self.used() > self.limit
    }
}

/// What one holder uses of a budget. Dropping the charge gives that amount back.
pub(crate) struct Charge {
    budget: Arc<Budget>,
    amount: u64,
}

impl Charge {
    pub fn new(budget: &Arc<Budget>) -> Self {
        Self { budget: budget.clone(), amount: 0 }
    }

    pub fn amount(&self) -> u64 {
        self.amount
    }

    pub fn set(&mut self, amount: u64) {
        // Most calls change nothing, and then touch no memory that other cores use.
        if amount != self.amount {
            self.budget.used.fetch_add(amount.wrapping_sub(self.amount), Relaxed);
            self.amount = amount;
        }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.set(0);
    }
}
