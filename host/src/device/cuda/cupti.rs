//! The device's own timestamps of its work, from CUPTI's activity records.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::Mutex;

use crate::error::{Result, bail_env};
use crate::vendor::libraries::functions;
use crate::vendor::nvidia::toolkit;

const BUFFER_WORDS: usize = 1 << 12;
const MEMCPY: u32 = 1;
const MEMSET: u32 = 2;
const CONCURRENT_KERNEL: u32 = 10;
/// A plain flush keeps back a buffer that has an unfinished record. A forced one costs the next launch half a millisecond.
const FLUSH_PLAIN: u32 = 0;
const FLUSH_FORCED: u32 = 1;

type Request = extern "C" fn(&mut *mut u64, &mut usize, &mut usize);
type Complete = unsafe extern "C" fn(*mut c_void, u32, *mut u64, usize, usize);

functions!(Functions {
    cuptiActivityRegisterCallbacks(Request, Complete);
    cuptiActivityEnable(u32);
    cuptiActivityDisable(u32);
    cuptiActivityFlushAll(u32);
    cuptiActivityGetNextRecord(*mut u64, usize, *mut *const Head);
    cuptiActivityGetNumDroppedRecords(*mut c_void, u32, *mut usize);
});

/// How the records of kernels, copies and memsets begin, in every version since CUDA 9.
#[repr(C)]
struct Head {
    kind: u32,
    _skipped: [u32; 3],
    start: u64,
    end: u64,
}

/// Likewise a kernel's record, as far as its name.
#[repr(C)]
struct KernelHead {
    head: Head,
    _skipped: [u64; 9],
    name: *const c_char,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    Gate,
    Mark,
    Work,
}

#[derive(Clone, Copy, Debug)]
struct Record {
    role: Role,
    start: u64,
    end: u64,
}

/// Buffers that CUPTI has handed back, each with the number of its valid bytes. Its own thread may add to them.
static FILLED: Mutex<Vec<(Box<[u64]>, usize)>> = Mutex::new(Vec::new());

extern "C" fn request(buffer: &mut *mut u64, bytes: &mut usize, max_records: &mut usize) {
    *buffer = Box::into_raw(vec![0u64; BUFFER_WORDS].into_boxed_slice()).cast();
    (*bytes, *max_records) = (BUFFER_WORDS * 8, 0);
}

unsafe extern "C" fn complete(_context: *mut c_void, _stream: u32, buffer: *mut u64, _bytes: usize, valid: usize) {
    // SAFETY: this is a buffer from `request`, which CUPTI is done with.
    let buffer = unsafe { Box::from_raw(std::ptr::slice_from_raw_parts_mut(buffer, BUFFER_WORDS)) };
    FILLED.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).push((buffer, valid));
}

fn check(status: c_int) -> Result<()> {
    if status != 0 {
        bail_env!("CUPTI failed with status {status}; another profiler may be attached");
    }
    Ok(())
}

/// Records the device's work for as long as it lives.
pub struct Cupti(Functions);

impl Cupti {
    pub fn start() -> Result<Self> {
        let cupti = Self(Functions::open(&toolkit::find("cupti", super::current_latest_major()?)?, str::to_owned)?);
        // SAFETY: the callbacks have CUPTI's types, and live as long as the process.
        unsafe {
            check((cupti.0.cuptiActivityRegisterCallbacks)(request, complete))?;
            for kind in [CONCURRENT_KERNEL, MEMSET, MEMCPY] {
                check((cupti.0.cuptiActivityEnable)(kind))?;
            }
        }
        Ok(cupti)
    }

    /// The times of the `count` samples since the last call, in microseconds, if the records are whole. The device is idle.
    pub fn samples(&self, count: usize) -> Result<Option<Vec<f64>>> {
        let mut records = Vec::new();
        for flush in [FLUSH_PLAIN, FLUSH_FORCED] {
            let Some(more) = self.records(flush)? else { break };
            records.extend(more);
            if let Some(samples) = spans(&mut records).filter(|samples| samples.len() == count) {
                return Ok(Some(samples));
            }
        }
        Ok(None)
    }

    /// `None` if CUPTI has dropped some.
    fn records(&self, flush: u32) -> Result<Option<Vec<Record>>> {
        let mut dropped = 0;
        // SAFETY: CUPTI has started, and writes one count.
        unsafe {
            check((self.0.cuptiActivityFlushAll)(flush))?;
            check((self.0.cuptiActivityGetNumDroppedRecords)(std::ptr::null_mut(), 0, &mut dropped))?;
        }
        let mut records = Vec::new();
        for (mut buffer, valid) in std::mem::take(&mut *FILLED.lock().unwrap_or_else(|poisoned| poisoned.into_inner()))
        {
            let mut head = std::ptr::null();
            // SAFETY: CUPTI steps `head` through the buffer's records, which are of the kinds that were enabled.
            // A kernel's name is a string that CUPTI keeps.
            unsafe {
                while (self.0.cuptiActivityGetNextRecord)(buffer.as_mut_ptr(), valid, &mut head) == 0 {
                    let name = match (*head).kind {
                        CONCURRENT_KERNEL => (*head.cast::<KernelHead>()).name,
                        MEMCPY | MEMSET => std::ptr::null(),
                        _ => continue,
                    };
                    let role = match if name.is_null() { c"" } else { CStr::from_ptr(name) }.to_bytes() {
                        b"kernmark_gate" => Role::Gate,
                        b"kernmark_mark" => Role::Mark,
                        _ => Role::Work,
                    };
                    records.push(Record { role, start: (*head).start, end: (*head).end });
                }
            }
        }
        Ok((dropped == 0).then_some(records))
    }
}

impl Drop for Cupti {
    fn drop(&mut self) {
        for kind in [CONCURRENT_KERNEL, MEMSET, MEMCPY] {
            // SAFETY: CUPTI is loaded.
            unsafe { (self.0.cuptiActivityDisable)(kind) };
        }
    }
}

/// From the first start to the last end of the work between each gate and its mark. `None` if a record is missing.
fn spans(records: &mut [Record]) -> Option<Vec<f64>> {
    // CUPTI leaves the timestamps at zero when it had no room for them.
    if records.iter().any(|record| record.start == 0 || record.end < record.start) {
        return None;
    }
    records.sort_by_key(|record| record.start);
    let mut samples = Vec::new();
    for sample in records.split(|record| record.role == Role::Gate).skip(1) {
        let work = &sample[..sample.iter().position(|record| record.role == Role::Mark)?];
        let end = work.iter().map(|record| record.end).max()?;
        samples.push((end - work[0].start) as f64 / 1e3);
    }
    Some(samples)
}

#[cfg(test)]
mod tests {
    use super::Role::*;
    use super::*;

    fn spans_of(records: &[(Role, u64, u64)]) -> Option<Vec<f64>> {
        spans(&mut records.iter().map(|&(role, start, end)| Record { role, start, end }).collect::<Vec<_>>())
    }

    #[test]
    fn a_sample_runs_from_first_start_to_last_end() {
        let records = [
            (Work, 1, 9),
            (Mark, 9000, 9100),
            (Work, 3000, 4000),
            (Gate, 10, 20),
            (Work, 1000, 8000),
            (Work, 9500, 9900),
        ];
        assert_eq!(spans_of(&records), Some(vec![7.0]));
    }

    #[test]
    fn a_missing_record_or_timestamp_is_noticed() {
        assert_eq!(spans_of(&[(Gate, 10, 20), (Work, 30, 40), (Gate, 50, 60), (Work, 70, 80), (Mark, 90, 95)]), None);
        assert_eq!(spans_of(&[(Gate, 10, 20), (Work, 0, 0), (Mark, 90, 95)]), None);
        assert_eq!(spans_of(&[(Gate, 10, 20), (Mark, 90, 95)]), None);
    }
}
