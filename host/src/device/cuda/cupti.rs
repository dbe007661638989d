//! The device's own timestamps of its work, from CUPTI's activity records.

use std::ffi::{CStr, c_int};
use std::mem::{self, offset_of};
use std::ptr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use cudarc::cupti::sys::CUpti_ActivityKind::{
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL as KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY as MEMCPY,
    CUPTI_ACTIVITY_KIND_MEMSET as MEMSET,
};
use cudarc::cupti::sys::{self, CUpti_Activity, CUpti_ActivityFlag, CUpti_ActivityKind};
use cudarc::driver::sys::CUcontext;

use crate::device::timer::{Profiler, kernels};
use crate::error::{Result, bail_env};
use crate::vendor::libraries::functions;
use crate::vendor::nvidia::toolkit;

const KINDS: [CUpti_ActivityKind; 3] = [KERNEL, MEMSET, MEMCPY];
/// Buffers consist of words, since records have to be aligned to 8 bytes.
const BUFFER_WORDS: usize = 1 << 12;
/// A plain flush keeps back any buffer that has an unfinished record.
const FLUSH_PLAIN: u32 = CUpti_ActivityFlag::CUPTI_ACTIVITY_FLAG_NONE as u32;
/// A forced flush costs the next launch half a millisecond.
const FLUSH_FORCED: u32 = CUpti_ActivityFlag::CUPTI_ACTIVITY_FLAG_FLUSH_FORCED as u32;

// The records of CUDA 12.0. Later versions only add fields at the end, some of them under the same name of the type.
type KernelRecord = sys::CUpti_ActivityKernel9;
type MemcpyRecord = sys::CUpti_ActivityMemcpy5;
type MemsetRecord = sys::CUpti_ActivityMemset4;

// The fields that are read here lie at the same offsets in the records of CUDA 13.
const _: () = {
    assert!(offset_of!(KernelRecord, start) == offset_of!(sys::CUpti_ActivityKernel10, start));
    assert!(offset_of!(KernelRecord, end) == offset_of!(sys::CUpti_ActivityKernel10, end));
    assert!(offset_of!(KernelRecord, name) == offset_of!(sys::CUpti_ActivityKernel10, name));
    assert!(offset_of!(MemcpyRecord, start) == offset_of!(sys::CUpti_ActivityMemcpy6, start));
    assert!(offset_of!(MemcpyRecord, end) == offset_of!(sys::CUpti_ActivityMemcpy6, end));
};

// cudarc's functions would open CUPTI by its name, and could get another version than the one that was chosen.
functions!(Functions {
    cuptiActivityRegisterCallbacks(sys::CUpti_BuffersCallbackRequestFunc, sys::CUpti_BuffersCallbackCompleteFunc);
    cuptiActivityEnable(CUpti_ActivityKind);
    cuptiActivityDisable(CUpti_ActivityKind);
    cuptiActivityFlushAll(u32);
    cuptiActivityGetNextRecord(*mut u8, usize, *mut *mut CUpti_Activity);
    cuptiActivityGetNumDroppedRecords(CUcontext, u32, *mut usize);
});

#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    Gate,
    Mark,
    Work,
}

/// One kernel, copy or memset, with its timestamps in nanoseconds.
#[derive(Clone, Copy, Debug)]
struct Record {
    role: Role,
    start: u64,
    end: u64,
}

impl Record {
    /// Returns `None` for a kind of record that wasn't asked for.
    ///
    /// # Safety
    /// The pointer comes from `cuptiActivityGetNextRecord`, and its buffer is live.
    unsafe fn read(activity: *const CUpti_Activity) -> Option<Self> {
        // SAFETY: a record begins with its kind, which is read as a number since a later CUPTI has more kinds. Fields
        // are read through the pointer, since an older record is shorter than its type. CUPTI keeps a kernel's name.
        unsafe {
            let kind = *activity.cast::<u32>();
            if kind == KERNEL as u32 {
                let kernel = activity.cast::<KernelRecord>();
                let name = if (*kernel).name.is_null() { c"" } else { CStr::from_ptr((*kernel).name) };
                let role = match name.to_str() {
                    Ok(kernels::GATE) => Role::Gate,
                    Ok(kernels::MARK) => Role::Mark,
                    _ => Role::Work,
                };
                Some(Self { role, start: (*kernel).start, end: (*kernel).end })
            } else if kind == MEMCPY as u32 {
                let copy = activity.cast::<MemcpyRecord>();
                Some(Self { role: Role::Work, start: (*copy).start, end: (*copy).end })
            } else if kind == MEMSET as u32 {
                let memset = activity.cast::<MemsetRecord>();
                Some(Self { role: Role::Work, start: (*memset).start, end: (*memset).end })
            } else {
                None
            }
        }
    }
}

/// A buffer that CUPTI has handed back.
struct FilledBuffer {
    words: Box<[u64]>,
    valid_bytes: usize,
}

/// CUPTI's own thread may add to these buffers.
fn filled_buffers() -> MutexGuard<'static, Vec<FilledBuffer>> {
    static FILLED: Mutex<Vec<FilledBuffer>> = Mutex::new(Vec::new());
    FILLED.lock().unwrap_or_else(PoisonError::into_inner)
}

unsafe extern "C" fn provide_buffer(buffer: *mut *mut u8, bytes: *mut usize, max_records: *mut usize) {
    let words = vec![0u64; BUFFER_WORDS].into_boxed_slice();
    // SAFETY: CUPTI passes three places to write to.
    unsafe {
        *bytes = size_of_val(&*words);
        *buffer = Box::into_raw(words).cast();
        // Zero means as many as fit.
        *max_records = 0;
    }
}

unsafe extern "C" fn take_back_buffer(_: CUcontext, _stream: u32, buffer: *mut u8, _bytes: usize, valid_bytes: usize) {
    // SAFETY: this is a buffer from `provide_buffer`, which CUPTI is done with.
    let words = unsafe { Box::from_raw(ptr::slice_from_raw_parts_mut(buffer.cast::<u64>(), BUFFER_WORDS)) };
    filled_buffers().push(FilledBuffer { words, valid_bytes });
}

fn check(status: c_int) -> Result<()> {
    if status != 0 {
        bail_env!("CUPTI failed with status {status}; another profiler may be attached");
    }
    Ok(())
}

/// Records the device's work until it is dropped.
pub struct Cupti {
    call: Functions,
}

impl Cupti {
    pub fn start() -> Result<Self> {
        let file = toolkit::find("cupti", super::discovery::current_latest_major()?)?;
        let cupti = Self { call: Functions::open(&file, str::to_owned)? };
        // SAFETY: the callbacks live as long as the process.
        unsafe {
            check((cupti.call.cuptiActivityRegisterCallbacks)(Some(provide_buffer), Some(take_back_buffer)))?;
            for kind in KINDS {
                check((cupti.call.cuptiActivityEnable)(kind))?;
            }
        }
        Ok(cupti)
    }

    /// Returns the records since the last call, or `None` if CUPTI has dropped some.
    fn flush(&self, flag: u32) -> Result<Option<Vec<Record>>> {
        let mut dropped = 0;
        // SAFETY: CUPTI has started, and writes one count.
        unsafe {
            check((self.call.cuptiActivityFlushAll)(flag))?;
            check((self.call.cuptiActivityGetNumDroppedRecords)(ptr::null_mut(), 0, &mut dropped))?;
        }
        let buffers = mem::take(&mut *filled_buffers());
        let mut records = Vec::new();
        for mut buffer in buffers {
            let bytes = buffer.words.as_mut_ptr().cast();
            let mut activity = ptr::null_mut();
            // SAFETY: CUPTI steps `activity` through the records of a buffer that it has filled.
            unsafe {
                while (self.call.cuptiActivityGetNextRecord)(bytes, buffer.valid_bytes, &mut activity) == 0 {
                    if let Some(record) = Record::read(activity) {
                        records.push(record);
                    }
                }
            }
        }
        Ok((dropped == 0).then_some(records))
    }
}

impl Profiler for Cupti {
    fn samples(&self, count: usize) -> Result<Option<Vec<f64>>> {
        let mut records = Vec::new();
        for flag in [FLUSH_PLAIN, FLUSH_FORCED] {
            let Some(more) = self.flush(flag)? else { break };
            records.extend(more);
            if let Some(samples) = sample_times(&mut records, count) {
                return Ok(Some(samples));
            }
        }
        Ok(None)
    }
}

impl Drop for Cupti {
    fn drop(&mut self) {
        for kind in KINDS {
            // SAFETY: CUPTI is loaded.
            unsafe { (self.call.cuptiActivityDisable)(kind) };
        }
    }
}

/// For each sample, the microseconds from the first start to the last end of the work between its gate and its mark.
/// Returns `None` unless the records make up exactly `count` samples.
fn sample_times(records: &mut [Record], count: usize) -> Option<Vec<f64>> {
    // CUPTI leaves the timestamps at zero when it had no room for them.
    if records.iter().any(|record| record.start == 0 || record.end < record.start) {
        return None;
    }
    records.sort_by_key(|record| record.start);
    let mut samples = Vec::new();
    for sample in records.split(|record| record.role == Role::Gate).skip(1) {
        // A launch that failed has left a gate with no mark. If a mark was lost instead, the count will be short.
        let Some(mark) = sample.iter().position(|record| record.role == Role::Mark) else { continue };
        let work = &sample[..mark];
        let end = work.iter().map(|record| record.end).max()?;
        samples.push((end - work[0].start) as f64 / 1e3);
    }
    (samples.len() == count).then_some(samples)
}

#[cfg(test)]
mod tests {
    use super::Role::*;
    use super::*;

    fn times_of(count: usize, records: &[(Role, u64, u64)]) -> Option<Vec<f64>> {
        let mut records: Vec<_> = records.iter().map(|&(role, start, end)| Record { role, start, end }).collect();
        sample_times(&mut records, count)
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
        assert_eq!(times_of(1, &records), Some(vec![7.0]));
    }

    #[test]
    fn a_sample_whose_launch_failed_is_no_lost_record() {
        let records = [(Gate, 10, 20), (Work, 30, 40), (Gate, 50, 60), (Work, 1000, 3000), (Mark, 4000, 4100)];
        assert_eq!(times_of(1, &records), Some(vec![2.0]));
        assert_eq!(times_of(0, &records[..2]), Some(Vec::new()));
    }

    #[test]
    fn a_missing_record_or_timestamp_is_noticed() {
        assert_eq!(
            times_of(2, &[(Gate, 10, 20), (Work, 30, 40), (Gate, 50, 60), (Work, 70, 80), (Mark, 90, 95)]),
            None
        );
        assert_eq!(times_of(1, &[(Gate, 10, 20), (Work, 0, 0), (Mark, 90, 95)]), None);
        assert_eq!(times_of(1, &[(Gate, 10, 20), (Mark, 90, 95)]), None);
    }
}
