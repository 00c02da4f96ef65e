//! Lua 5.4, bundled by mlua. The script calls back into Rust, and catches an error from it.

use corpus_api::{Answer, Subject, SubjectService};
use mlua::{Function, Lua};
use tenon_sdk::prelude::*;

const SCRIPT: &str = "function square(n) assert(not pcall(multiply, {})) return multiply(n, n) end";

struct Scripted(Lua);

impl SubjectService for Scripted {
    fn square(&self, n: u64) -> Result<Answer> {
        let square: Function = self.0.globals().get("square")?;
        Ok(Answer::new(square.call(n)?))
    }
}

#[tenon_sdk::plugin(name = "subject", provides(Subject))]
fn apply(ctx: Context) -> Result<()> {
    let lua = Lua::new();
    lua.globals().set("multiply", lua.create_function(|_, (a, b): (u64, u64)| Ok(a * b))?)?;
    lua.load(SCRIPT).exec()?;
    Subject::provide(&ctx, Scripted(lua))?;
    corpus_api::finish()
}
