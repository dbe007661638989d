//! The client's recovery from crashes, against a transport that needs no process.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use kernmark_plugin_api::{DeviceInfo, Placement, Problem, Solution, Status};

use super::*;
use crate::compile::Target;
use crate::error::Fault;
use crate::worker::protocol::Executable;

/// Answers every command, except that it crashes once on each of the given commands.
#[derive(Default)]
struct FakeTransport {
    crashes: VecDeque<(&'static str, Activity)>,
    /// Each start and command so far.
    log: Rc<RefCell<Vec<&'static str>>>,
    replies: VecDeque<CallResult<Reply>>,
    is_alive: bool,
}

impl Transport for FakeTransport {
    fn start(&mut self) -> Result<()> {
        self.log.borrow_mut().push("start");
        let ready = Ready { device: DeviceInfo::default(), target: Target::Scripted };
        self.replies = [Ok(Reply::Ready(ready.into())), Ok(Reply::Timer(Values::new()))].into();
        self.is_alive = true;
        Ok(())
    }

    fn is_alive(&self) -> bool {
        self.is_alive
    }

    fn send(&mut self, command: &Command) {
        let (name, reply) = match command {
            Command::BeginRun(_) => ("run", Reply::Done),
            Command::BeginProblem(request) if request.crashed_libraries.is_empty() => {
                ("problem", Reply::Offers(Vec::new()))
            }
            Command::BeginProblem(_) => ("problem without a library", Reply::Offers(Vec::new())),
            Command::Try { .. } => ("try", Reply::Report(SolutionReport::default())),
            Command::Time { .. } => ("time", Reply::Reports(Vec::new())),
            _ => ("end", Reply::Done),
        };
        self.log.borrow_mut().push(name);
        let Some((_, activity)) = self.crashes.pop_front_if(|(command, _)| *command == name) else {
            return self.replies.push_back(Ok(reply));
        };
        self.is_alive = false;
        let reason = "it crashed".into();
        let crash = WorkerCrash { activity, candidate: 1, status: Status::Crashed, reason, is_from_outside: false };
        self.replies.push_back(Err(CallError::Crash(crash)));
    }

    fn receive(&mut self, _: &mut Vec<Note>) -> CallResult<Reply> {
        self.replies.pop_front().expect("each reply follows a start or a command")
    }

    fn stop(&mut self) {
        self.is_alive = false;
    }
}

const LAUNCH: Activity = Activity::Solution(Placement::Padded);

/// Gives a client that has begun a run, and the log of its transport from then on.
fn client_with(crashes: &[(&'static str, Activity)]) -> (WorkerClient, Rc<RefCell<Vec<&'static str>>>) {
    let transport = FakeTransport { crashes: crashes.iter().copied().collect(), ..FakeTransport::default() };
    let log = transport.log.clone();
    let mut client = WorkerClient::new(Box::new(transport));
    client.start().unwrap();
    client.await_timer().unwrap();
    client.begin_run(&Run::default()).unwrap();
    log.take();
    (client, log)
}

fn request() -> ProblemRequest {
    ProblemRequest::new(Problem::default(), None, Vec::new())
}

fn candidate() -> Candidate {
    Candidate { solution: Solution::default(), executable: Executable::Library(0) }
}

#[test]
fn a_crash_costs_one_solution_and_the_next_worker_catches_up() {
    let (mut client, log) = client_with(&[("try", LAUNCH)]);
    client.begin_problem(request()).unwrap();
    assert_eq!(client.try_solution(candidate(), None).unwrap().stop, Some((Status::Crashed, "it crashed".into())));
    assert_eq!(client.try_solution(candidate(), None).unwrap().stop, None);
    assert_eq!(log.take(), ["problem", "try", "start", "run", "problem", "try"]);
}

#[test]
fn a_crash_in_a_race_belongs_to_the_candidate_that_was_running() {
    let (mut client, log) = client_with(&[("time", LAUNCH)]);
    let reports = client.time(vec![candidate(); 3], vec![0, 1, 2]).unwrap();
    assert_eq!(reports.iter().map(|report| report.stop.is_some()).collect::<Vec<_>>(), [false, true, false]);
    client.end_problem().unwrap();
    assert_eq!(log.take(), ["time"]);
}

#[test]
fn a_library_that_crashes_is_not_asked_again() {
    let (mut client, log) = client_with(&[("problem", Activity::Library(0))]);
    assert!(matches!(client.begin_problem(request()).unwrap()[..], [Err(_)]));
    assert_eq!(log.take(), ["problem", "start", "run", "problem without a library"]);
}

#[test]
fn a_crash_of_the_reference_is_an_error_of_the_problem() {
    let (mut client, _) = client_with(&[("try", Activity::Reference)]);
    let result = client.try_solution(candidate(), None);
    assert!(matches!(result, Err(CallError::Error(error)) if error.fault == Fault::Input));
}
