//! Implements the ABI's interfaces with the safe traits. Every call goes through one barrier, which turns a panic into
//! an error.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use abi_stable::std_types::{ROption, RSlice, RString, RVec};

use super::*;
use crate::{
    Batch, Counts, Database, DeviceInfo, Event, Input, Level, Library, Operand, Plan, Plugin, Problem, Problems,
    Records, Reporter, Solution, Source, Step, Trial, Validator,
};

fn barrier<T>(call: impl FnOnce() -> Result<T>) -> Outcome<T> {
    let result = catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Error::environment(format_args!("panicked: {}", message.unwrap_or("(no message)"))))
    });
    result.into()
}

/// A value that is only called, and dropped, behind the barrier.
struct Guarded<T>(Option<T>);

impl<T> Guarded<T> {
    fn call<R>(&mut self, call: impl FnOnce(&mut T) -> Result<R>) -> Outcome<R> {
        barrier(|| call(self.0.as_mut().expect("only `drop` takes the value")))
    }
}

impl<T> Drop for Guarded<T> {
    fn drop(&mut self) {
        // The panic hook has already printed the message, and `drop` can't return an error.
        let _ = catch_unwind(AssertUnwindSafe(|| self.0 = None));
    }
}

extern "C" fn about<P: Plugin>() -> Outcome<About> {
    barrier(|| Ok(P::about()))
}

macro_rules! exports {
    ($($kind:ident: $safe:ident as $object:ident),*) => {
        /// A library's plugins by kind, as [`export!`](crate::export) collects them.
        #[derive(Default)]
        pub struct Exports {
            $($kind: Table<$object>,)*
        }

        impl Exports {
            $(
                #[doc = concat!("Adds a [`", stringify!($safe), "`].")]
                #[must_use]
                pub fn $kind<P: $safe>(mut self) -> Self {
                    extern "C" fn create<P: $safe>(setup: &Setup) -> Outcome<$object> {
                        barrier(|| Ok($object::from_value(Guarded(Some(P::new(setup)?)), TD_Opaque)))
                    }
                    self.$kind.push(Factory { about: about::<P>, create: create::<P> });
                    self
                }
            )*

            /// The table with this id, or `None` if the library has no such plugins. The table is never freed, because
            /// the library is never unloaded.
            pub fn interface(self, id: &str) -> Option<Interface<'static>> {
                $(if id == Table::<$object>::ID && !self.$kind.is_empty() {
                    return Some(Interface::new(Box::leak(Box::new(self.$kind))));
                })*
                None
            }
        }
    };
}

exports! {
    source: Source as SourceObject,
    validator: Validator as ValidatorObject,
    reporter: Reporter as ReporterObject,
    library: Library as LibraryObject,
    database: Database as DatabaseObject
}

impl<P: Source> SourceV1 for Guarded<P> {
    fn recognises(&mut self, input: &Input) -> Outcome<bool> {
        self.call(|source| source.recognises(input))
    }

    fn read(&mut self, input: &Input, problems: ProblemsObject<'_>) -> Outcome<()> {
        self.call(|source| source.read(input, &mut Problems(problems)))
    }
}

impl<P: Reporter> ReporterV1 for Guarded<P> {
    fn event(&mut self, event: Event<'_>) -> Outcome<()> {
        self.call(|reporter| reporter.event(event))
    }

    fn logs_at(&mut self, level: Level) -> Outcome<bool> {
        self.call(|reporter| Ok(reporter.logs_at(level)))
    }

    fn needs_more_runs_in_solution(&mut self) -> Outcome<bool> {
        self.call(|reporter| Ok(reporter.needs_more_runs_in_solution()))
    }

    fn needs_more_benchmark_runs(&mut self) -> Outcome<bool> {
        self.call(|reporter| Ok(reporter.needs_more_benchmark_runs()))
    }

    fn error(&mut self) -> Outcome<u8> {
        self.call(|reporter| Ok(reporter.error()))
    }
}

impl<P: Validator> ValidatorV1 for Guarded<P> {
    fn step<'a>(&mut self, step: Step, scene: Scene<'a>, host: TrialObject<'a>) -> Outcome<()> {
        self.call(|validator| validator.step(step, &mut Trial { scene, host }))
    }

    fn event(&mut self, event: Event<'_>) -> Outcome<()> {
        self.call(|validator| validator.event(event))
    }

    fn refusal(&mut self, problem: &Problem, solution: &Solution) -> Outcome<ROption<RString>> {
        self.call(|validator| Ok(validator.refusal(problem, solution).map(RString::from).into()))
    }

    fn needs_more_runs_in_solution(&mut self) -> Outcome<ROption<Batch>> {
        self.call(|validator| Ok(validator.needs_more_runs_in_solution().into()))
    }

    fn counts(&mut self, batch: Batch, timed: bool) -> Outcome<Counts> {
        self.call(|validator| Ok(validator.counts(batch, timed)))
    }
}

impl<P: Library> LibraryV1 for Guarded<P> {
    fn solutions(&mut self, problem: &Problem) -> Outcome<RVec<Solution>> {
        self.call(|library| library.solutions(problem).map(RVec::from))
    }

    fn set_up(&mut self, problem: &Problem, solution: &Solution, operands: RSlice<'_, Operand>) -> Outcome<PlanObject> {
        self.call(|library| {
            let plan = library.set_up(problem, solution, &operands)?;
            Ok(PlanObject::from_value(Guarded(Some(plan)), TD_Opaque))
        })
    }
}

impl<P: Plan> PlanV1 for Guarded<P> {
    fn launch(&mut self) -> Outcome<()> {
        self.call(P::launch)
    }
}

impl<P: Database> DatabaseV1 for Guarded<P> {
    fn locate(&mut self, device: &DeviceInfo) -> Outcome<RString> {
        self.call(|database| Ok(database.locate(device)?.to_string_lossy().into()))
    }

    fn read(&mut self, path: RStr<'_>, key: ROption<RStr<'_>>, records: RecordsObject<'_>) -> Outcome<()> {
        let key = key.into_option().map(|key| key.as_str());
        self.call(|database| database.read(path.as_str().as_ref(), key, &mut Records(records)))
    }

    fn merge(&mut self, sources: RSlice<'_, RStr<'_>>, target: RStr<'_>) -> Outcome<()> {
        let sources: Vec<_> = sources.iter().map(|source| Path::new(source.as_str())).collect();
        self.call(|database| database.merge(&sources, target.as_str().as_ref()))
    }
}
