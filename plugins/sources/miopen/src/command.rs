//! One MIOpenDriver command as convolutions.

use kernmark_conv_problem::{AXES, Axis, Conv, Direction, Order};
use kernmark_gemm_problem::spelling::quoted;
use kernmark_plugin_api::{DataType, Result};
use kernmark_text::log;

use crate::Refusal;
use crate::flags::{self, Flags};
use crate::reader::SYNTAX;

const PROGRAM: &str = "MIOpenDriver";
/// The flags with which the logger begins a 2D convolution.
const LOGGED_SIZES: &str = "-n -c -H -W -k -y -x -p -q -u -v -l -j ";
/// So many of the driver's flags on one line are no accident.
const TELLING_FLAGS: usize = 5;

/// The program's arguments.
pub struct Command<'a> {
    line: log::Command<'a>,
    verb: &'a str,
    flags: &'a str,
}

/// The command on a line, after whatever prefix the logger gave it.
pub fn find(line: &str) -> Option<Command<'_>> {
    log::Command::all(line, PROGRAM).find_map(|line| {
        let (verb, flags) = line.arguments.split_once(char::is_whitespace).unwrap_or((line.arguments, ""));
        // Prose may name the program too.
        let is_command = flags.trim_start().starts_with(['-', '\\'])
            || verb == "\\"
            || (flags.is_empty() && line.prefix.ends_with('/'));
        is_command.then_some(Command { line, verb, flags })
    })
}

/// Whether a line without a command has what stands right before or right after the program's name in one.
pub fn is_a_broken_start(line: &str) -> bool {
    let mut words = line.split_whitespace();
    let starts_with_the_verb = words.next().is_some_and(|verb| ["conv", "convfp16", "convbfp16"].contains(&verb))
        && words.next().is_some_and(flags::is_read);
    starts_with_the_verb || (line.contains("[LogCmd") && line.contains("Convolution]"))
}

/// Whether a line without the program's name is the end of a command.
pub fn is_a_fragment(line: &str) -> bool {
    let has = |flags: [&str; 2]| line.split_whitespace().any(|word| flags.contains(&word));
    // A BLAS library's log shares some of the letters.
    line.split_whitespace().filter(|word| flags::is_read(word)).count() >= TELLING_FLAGS && has(["-g", "--group_count"])
}

impl<'a> Command<'a> {
    /// What stands before the program's name.
    pub fn prefix(&self) -> &'a str {
        self.line.prefix
    }

    /// Whether the library wrote it, and not a person.
    fn is_logged(&self) -> bool {
        self.prefix().contains("[LogCmd")
    }

    /// Whether the library wrote it while it searched for a solver.
    pub fn is_a_search(&self) -> bool {
        self.prefix().contains("[LogCmdFind")
    }

    /// Its flags and values.
    fn words(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.flags.split_whitespace().map(|word| word.trim_matches(['"', '\'']))
    }

    /// Its flags without their values, each followed by a space.
    pub fn flag_names(&self) -> String {
        self.words().step_by(2).flat_map(|flag| [flag, " "]).collect()
    }

    /// Whether it lacks the `-F` and `-t` that the logger writes after all that makes up the problem.
    pub fn lacks_its_end(&self) -> bool {
        self.verb.starts_with("conv") && !self.words().any(|word| ["-F", "--forw", "-t"].contains(&word))
    }

    /// Whether its flags are those with which the logger begins, and too few of them.
    pub fn stops_within_the_sizes(&self) -> bool {
        LOGGED_SIZES.strip_prefix(&self.flag_names()).is_some_and(|rest| !rest.is_empty())
    }

    /// Refuses a command that has lost a part, and would still read since every flag has a default.
    /// `previous` has the flags of the command before it, if this one ends the file without a line end.
    pub fn check_whole(&self, previous: Option<&str>, is_wrapped: bool) -> Result<(), Refusal> {
        self.line.check_rest(&SYNTAX, is_wrapped).map_err(Refusal::Damaged)?;
        let lost = previous.and_then(|previous| previous.strip_prefix(&self.flag_names())).unwrap_or_default();
        // People often stop after the sizes, which is where `-m` follows.
        let has_lost_sizes = !lost.is_empty() && !lost.starts_with("-m ");
        let cause = if self.lacks_its_end() && self.is_logged() {
            "the command is cut short before `-F`; complete it"
        } else if self.lacks_its_end() && has_lost_sizes {
            "this last line seems to be cut short; if it is whole, add a line end"
        } else {
            return Ok(());
        };
        Err(Refusal::damaged(cause))
    }

    /// One for each direction that it asks for.
    pub fn convolutions(&self) -> Result<Vec<Conv>, Refusal> {
        let data_type = match self.verb {
            "conv" => DataType::F32,
            "convfp16" => DataType::F16,
            "convbfp16" => DataType::BF16,
            verb if verb.starts_with("conv") => {
                return Err(Refusal::Unsupported(format!("the type of {}", quoted(verb))));
            }
            verb => return Err(Refusal::Other(quoted(verb))),
        };
        let flags = Flags::parse(self.words())?;
        let is_transposed = match flags.text("mode") {
            "conv" => false,
            "trans" => true,
            mode => return Err(Refusal::Unsupported(format!("the mode {}", quoted(mode)))),
        };
        let letters = match flags.whole("spatial_dim")? {
            2 => &AXES[1..],
            3 => &AXES[..],
            count => return Err(Refusal::damaged(format_args!("--spatial_dim is {count}, but must be 2 or 3"))),
        };
        let order = |name| {
            let layout = flags.text(name);
            Order::named(layout).ok_or_else(|| Refusal::Unsupported(format!("the layout {}", quoted(layout))))
        };
        let mut conv = Conv {
            direction: Direction::Forward,
            data_type,
            n: flags.whole("batchsize")?,
            c: flags.whole("in_channels")?,
            k: flags.whole("out_channels")?,
            groups: flags.whole("group_count")?,
            axes: letters.iter().map(|letter| axis(&flags, letter)).collect::<Result<_, _>>()?,
            orders: [order("in_layout")?, order("fil_layout")?, order("out_layout")?],
        };
        if !is_transposed {
            apply_pad_mode(flags.text("pad_mode"), &mut conv.axes)?;
        } else if self.is_logged() {
            // The logger prints the filter's second size, which is one group's.
            conv.k = conv.k.saturating_mul(conv.groups);
        }
        let output_pad = |letter| flags.whole(&format!("trans_output_pad_{letter}"));
        let output_pads = letters.iter().map(output_pad).collect::<Result<Vec<_>, _>>()?;
        let pass = |direction| {
            let conv = Conv { direction, ..conv.clone() };
            if is_transposed { conv.transposed(&output_pads) } else { Ok(conv) }
        };
        Ok(directions(flags.whole("forw")?)?.map(pass).collect::<Result<_>>()?)
    }
}

fn axis(flags: &Flags, letter: &str) -> Result<Axis, Refusal> {
    let number = |name| flags.whole(&format!("{name}_{letter}"));
    let (pad, stride, dilation) = (number("pad")?, number("conv_stride")?, number("dilation")?);
    Ok(Axis { input: number("in")?, filter: number("fil")?, pad, stride, dilation })
}

/// The driver heeds the mode only where no dilation has an effect.
fn apply_pad_mode(mode: &str, axes: &mut [Axis]) -> Result<(), Refusal> {
    let pad: fn(&Axis) -> u64 = match mode {
        "default" => |axis| axis.pad,
        "valid" => |_| 0,
        "same" => |axis| {
            let last_step = axis.input.checked_rem(axis.stride).filter(|&rest| rest > 0).unwrap_or(axis.stride);
            axis.filter.saturating_sub(last_step) / 2
        },
        _ => return Err(Refusal::Unsupported(format!("the padding mode {}", quoted(mode)))),
    };
    if axes.iter().all(|axis| axis.dilation == 1) || axes.iter().all(|axis| axis.filter == 1) {
        axes.iter_mut().for_each(|axis| axis.pad = pad(axis));
    }
    Ok(())
}

/// The directions of a bit mask, in which 0 stands for all.
fn directions(mask: u64) -> Result<impl Iterator<Item = Direction>, Refusal> {
    if mask > 7 {
        return Err(Refusal::damaged(format_args!("--forw is {mask}, but must be a sum of 1, 2 and 4")));
    }
    Ok(Direction::ALL.into_iter().filter(move |&direction| mask == 0 || mask >> direction as u64 & 1 == 1))
}
