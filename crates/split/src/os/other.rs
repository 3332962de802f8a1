//! Other systems: the kernel is asked nothing about threads or pages.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int};
use std::io::{self, ErrorKind};
use std::ops::Range;

#[derive(Clone, Copy)]
pub struct ThreadProbe;

impl ThreadProbe {
    pub fn current() -> Self {
        Self
    }

    /// Every job counts as sleeping, and so gets a thread.
    pub fn is_computing(self) -> bool {
        false
    }
}

pub fn thread_waits() -> Option<u64> {
    None
}

pub fn device_of(_descriptor: c_int, _path: &CStr) -> Option<u64> {
    None
}

pub fn skip_access_time(_descriptor: c_int) {}

/// # Safety
/// Always safe. The signature is that of the function for Linux.
pub unsafe fn read_cached(_: c_int, _buffer: *mut u8, _bytes: usize, _: u64) -> io::Result<bool> {
    Err(ErrorKind::Unsupported.into())
}

pub fn write_out(_descriptor: c_int, _bytes: Range<u64>) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}

pub fn create_like(_path: &CStr, _model: &CStr) {}
