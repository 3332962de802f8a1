//! Other systems: priorities stay as they are, and the kernel is asked nothing about pages.

use std::ffi::{CStr, c_int};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::Path;

pub fn niceness() -> i32 {
    0
}

pub fn set_niceness(_niceness: i32) {}

pub fn thread_waits() -> Option<u64> {
    None
}

pub fn device_of(_descriptor: c_int, _path: &CStr) -> Option<u64> {
    None
}

pub fn read_cached(_descriptor: c_int, _buffer: &mut [u8], _offset: u64) -> io::Result<bool> {
    Err(ErrorKind::Unsupported.into())
}

pub fn write_out(_descriptor: c_int, _bytes: Range<u64>) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}

pub fn create_like(_path: &CStr, _model: &CStr) {}

pub fn set_label(_path: &Path, _label: &[u8]) {}

pub fn label<const N: usize>(_path: &Path) -> Option<[u8; N]> {
    None
}
