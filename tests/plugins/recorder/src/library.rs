use std::cell::RefCell;
use std::rc::Rc;

use kernmark_plugin_api::{
    About, Device, LaunchShape, Library, Module, Operand, OptionKind, Plan, Plugin, Problem, Program, Result, Setup,
    Solution,
};

use crate::tape::{self, Tape};

pub struct Vendor(Rc<RefCell<Tape>>, Device);

impl Plugin for Vendor {
    fn about() -> About {
        let help = "Its solutions' names, joined by +; `default` is the baseline";
        tape::about("vendor").option("offers", OptionKind::Text, None, help).option(
            "takes",
            OptionKind::Float,
            None,
            "A launch's microseconds on the scripted device",
        )
    }

    fn new(setup: &Setup) -> Result<Self> {
        Ok(Self(Rc::new(Tape::new("vendor", Some("worker.txt"), setup)?.into()), setup.device()?))
    }
}

impl Library for Vendor {
    type Plan = Call;

    fn solutions(&mut self, _: &Problem) -> Result<Vec<Solution>> {
        let tape = self.0.borrow();
        tape.write("solutions?")?;
        let names = tape.options.text("offers").into_iter().flat_map(|names| names.split('+'));
        let solution = |name: &str| Solution {
            name: name.into(),
            family: "vendor".into(),
            baseline: name == "default",
            ..Solution::default()
        };
        Ok(names.map(solution).collect())
    }

    fn set_up(&mut self, _: &Problem, solution: &Solution, _: &[Operand]) -> Result<Call> {
        self.0.borrow_mut().solution = solution.name.to_string();
        self.0.borrow().write("set_up")?;
        let delay = |time_us| self.1.compile(&Program::new("wait.cu", "", &["wait"])).map(|module| (module, time_us));
        Ok(Call(self.0.clone(), self.0.borrow().options.float("takes").map(delay).transpose()?))
    }
}

pub struct Call(Rc<RefCell<Tape>>, Option<(Module, f64)>);

impl Plan for Call {
    fn launch(&mut self) -> Result<()> {
        if let Some((module, time_us)) = &self.1 {
            module.launch("wait", LaunchShape::linear(1, 1), &[&time_us.to_le_bytes()])?;
        }
        self.0.borrow().write("launch")
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.0.borrow().write("clean_up").unwrap();
    }
}
