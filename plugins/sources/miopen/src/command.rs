//! One MIOpenDriver command as convolutions.

use kernmark_conv_problem::{AXES, Axis, Conv, Direction};
use kernmark_gemm_problem::spelling::quoted;
use kernmark_plugin_api::{DataType, Result};
use kernmark_text::log;

use crate::flags::{self, Flags};
use crate::reader::SYNTAX;
use crate::{Refusal, key};

const PROGRAM: &str = "MIOpenDriver";
/// The flags with which the logger begins a 2D convolution.
const LOGGED_SIZES: &str = "-n -c -H -W -k -y -x -p -q -u -v -l -j ";
/// A line with this many of the driver's flags is taken for a piece of a command.
const MIN_FRAGMENT_FLAGS: usize = 5;

/// An MIOpenDriver command.
pub struct Command<'a> {
    line: log::Command<'a>,
    /// The first argument, such as `convfp16`.
    verb: &'a str,
    flags: &'a str,
}

/// Finds the command in a line, after whatever prefix the logger gave it.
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

/// Whether a line without a command has the text that comes just before or just after the program's name.
pub fn is_a_broken_start(line: &str) -> bool {
    let mut words = line.split_whitespace();
    let starts_with_the_verb = words.next().is_some_and(|verb| ["conv", "convfp16", "convbfp16"].contains(&verb))
        && words.next().is_some_and(flags::is_read);
    starts_with_the_verb || (line.contains("[LogCmd") && line.contains("Convolution]"))
}

/// Whether a line without the program's name is the end of a command.
pub fn is_a_fragment(line: &str) -> bool {
    // A BLAS library's log shares some of the letters, but has no groups.
    line.split_whitespace().filter(|word| flags::is_read(word)).count() >= MIN_FRAGMENT_FLAGS
        && line.split_whitespace().any(|word| word == "-g" || word == "--group_count")
}

impl<'a> Command<'a> {
    /// What stands before the program's name.
    pub fn prefix(&self) -> &'a str {
        self.line.prefix
    }

    /// Whether the library wrote the command, rather than a person.
    fn is_logged(&self) -> bool {
        self.prefix().contains("[LogCmd")
    }

    /// Whether the library wrote the command while searching for a solver.
    pub fn is_a_search(&self) -> bool {
        self.prefix().contains("[LogCmdFind")
    }

    /// The flags and their values.
    fn words(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.flags.split_whitespace().map(|word| word.trim_matches(['"', '\'']))
    }

    /// The flags without their values, each followed by a space.
    pub fn flag_names(&self) -> String {
        self.words().step_by(2).flat_map(|flag| [flag, " "]).collect()
    }

    /// Whether the command lacks the `-F` and `-t` that the logger writes after the problem's own flags.
    pub fn lacks_its_end(&self) -> bool {
        self.verb.starts_with("conv") && !self.words().any(|word| ["-F", "--forw", "-t"].contains(&word))
    }

    /// Whether the flags are those with which the logger begins, but too few of them.
    pub fn stops_within_the_sizes(&self) -> bool {
        LOGGED_SIZES.strip_prefix(&self.flag_names()).is_some_and(|rest| !rest.is_empty())
    }

    /// Refuses a command that has lost a part. It would otherwise be read, since every flag has a default.
    ///
    /// `previous` has the flags of the command before, if this command ends the file without a line end.
    pub fn check_whole(&self, previous: Option<&str>, is_wrapped: bool) -> Result<(), Refusal> {
        self.line.check_rest(&SYNTAX, is_wrapped).map_err(Refusal::Damaged)?;
        if !self.lacks_its_end() {
            return Ok(());
        }
        if self.is_logged() {
            return Err(Refusal::damaged("the command is cut short before `-F`; complete it"));
        }
        let lost = previous.and_then(|previous| previous.strip_prefix(&self.flag_names())).unwrap_or_default();
        // People often stop after the sizes, which is where `-m` follows.
        if !lost.is_empty() && !lost.starts_with("-m ") {
            return Err(Refusal::damaged("this last line seems to be cut short; if it is whole, add a line end"));
        }
        Ok(())
    }

    /// Returns a convolution for each direction that the command asks for.
    pub fn convolutions(&self) -> Result<Vec<Conv>, Refusal> {
        let data_type = self.data_type()?;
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
        let order = |name| key::order(flags.text(name));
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
        let mut convs = Vec::new();
        for direction in directions(flags.whole("forw")?)? {
            let conv = Conv { direction, ..conv.clone() };
            convs.push(if is_transposed { conv.transposed(&output_pads)? } else { conv });
        }
        Ok(convs)
    }

    fn data_type(&self) -> Result<DataType, Refusal> {
        match self.verb {
            "conv" => Ok(DataType::F32),
            "convfp16" => Ok(DataType::F16),
            "convbfp16" => Ok(DataType::BF16),
            verb if verb.starts_with("conv") => Err(Refusal::Unsupported(format!("the type of {}", quoted(verb)))),
            verb => Err(Refusal::Other(quoted(verb))),
        }
    }
}

fn axis(flags: &Flags, letter: &str) -> Result<Axis, Refusal> {
    let number = |name| flags.whole(&format!("{name}_{letter}"));
    Ok(Axis {
        pad: number("pad")?,
        stride: number("conv_stride")?,
        dilation: number("dilation")?,
        input: number("in")?,
        filter: number("fil")?,
    })
}

/// Sets the padding that the mode asks for. The driver applies the mode only where no dilation has an effect.
fn apply_pad_mode(mode: &str, axes: &mut [Axis]) -> Result<(), Refusal> {
    let pad: fn(&Axis) -> u64 = match mode {
        "default" => |axis| axis.pad,
        "valid" => |_| 0,
        "same" => same_padding,
        _ => return Err(Refusal::Unsupported(format!("the padding mode {}", quoted(mode)))),
    };
    if axes.iter().all(|axis| axis.dilation == 1) || axes.iter().all(|axis| axis.filter == 1) {
        for axis in axes {
            axis.pad = pad(axis);
        }
    }
    Ok(())
}

fn same_padding(axis: &Axis) -> u64 {
    let last_step = axis.input.checked_rem(axis.stride).filter(|&rest| rest > 0).unwrap_or(axis.stride);
    axis.filter.saturating_sub(last_step) / 2
}

/// The directions of a bit mask, in which 0 stands for all.
fn directions(mask: u64) -> Result<impl Iterator<Item = Direction>, Refusal> {
    if mask > 7 {
        return Err(Refusal::damaged(format_args!("--forw is {mask}, but must be a sum of 1, 2 and 4")));
    }
    Ok(Direction::ALL.into_iter().filter(move |&direction| mask == 0 || mask & (1 << direction as u64) != 0))
}
