//! Writing a tool.

use crate::message::Message;
use crate::tools::{Card, Plan, Presentation, Returned, ToolCall, ToolEntry};
use schemars::generate::SchemaSettings;
use schemars::transform::ReplaceBoolSchemas;
use schemars::{Schema, transform::Transform};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use tenon_sdk::prelude::*;

type Planner = Box<dyn Fn(&Value, &mut Plan) -> Result<()> + Send + Sync>;
type Presenter = Box<dyn Fn(&Value, &Value, &mut Presentation) -> Result<()> + Send + Sync>;

/// A tool from arguments `A` to a value `R`, for [`Tools::register`](crate::tools::Tools::register).
///
/// The schemas come from the two types, and the description from the doc comment of `A`. The body has a thread to
/// itself, so it may block. A cancel or timeout drops its future.
///
/// ```
/// # use tenon_harness::prelude::*;
/// /// Count the words in a text.
/// #[derive(Deserialize, JsonSchema)]
/// struct Count {
///     text: String,
/// }
///
/// fn offer(tools: Tools) -> Result<()> {
///     let tool = Tool::new("count_words", async |Count { text }| Ok(text.split_whitespace().count()));
///     tools.register(tool.parallel().render(|_, count| format!("{count} words")))
/// }
/// ```
#[must_use = "nothing happens until it is registered"]
pub struct Tool<A, R> {
    name: String,
    parameters: Value,
    entry: ToolEntry,
    planners: Vec<Planner>,
    presenters: Vec<Presenter>,
    types: PhantomData<fn(A) -> R>,
}

/// The running call, for a body that needs more than its arguments.
///
/// ```
/// # use tenon_harness::prelude::*;
/// let pwd = Tool::with_call("pwd", async |_: Value, call: Call| {
///     Ok(call.agent.as_ref().context("this needs a conversation")?.cwd.clone())
/// });
/// ```
#[derive(Clone)]
pub struct Call {
    call: ToolCall,
    returned: Arc<Mutex<Returned>>,
}

impl std::ops::Deref for Call {
    type Target = ToolCall;

    fn deref(&self) -> &ToolCall {
        &self.call
    }
}

impl Call {
    /// Shows the model `message` after the results of this step.
    pub fn add_context(&self, message: Message) {
        self.returned.lock().unwrap_or_else(PoisonError::into_inner).context.push(message);
    }

    /// Ends the turn after this step.
    pub fn conclude_turn(&self) {
        self.returned.lock().unwrap_or_else(PoisonError::into_inner).concludes_turn = true;
    }

    /// If the body fails, gives its error `code` in place of `TOOL_FAILED`.
    pub fn fail_as(&self, code: &str) {
        self.returned.lock().unwrap_or_else(PoisonError::into_inner).failure = Some((code.into(), String::new()));
    }
}

fn schema_of<T: JsonSchema>(settings: SchemaSettings) -> Value {
    let settings = settings.with(|settings| (settings.inline_subschemas, settings.meta_schema) = (true, None));
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.into()
}

impl<A: DeserializeOwned + JsonSchema + Send + 'static, R: Serialize + JsonSchema + 'static> Tool<A, R> {
    /// A tool with this body. The closure is cloned for each call, so that it can be `async move`.
    pub fn new<Fut>(name: &str, body: impl FnOnce(A) -> Fut + Clone + Send + Sync + 'static) -> Self
    where
        Fut: Future<Output = Result<R>> + Send + 'static,
    {
        Self::with_call(name, move |args, _| body(args))
    }

    /// Like [`new`](Self::new), for a body that also takes the [`Call`].
    pub fn with_call<Fut>(name: &str, body: impl FnOnce(A, Call) -> Fut + Clone + Send + Sync + 'static) -> Self
    where
        Fut: Future<Output = Result<R>> + Send + 'static,
    {
        let execute = Callback::new_async(async move |call: ToolCall| {
            let (args, returned) = (A::deserialize(&call.arguments)?, Arc::<Mutex<Returned>>::default());
            let outcome = body(args, Call { call, returned: returned.clone() }).await;
            let mut returned = std::mem::take(&mut *returned.lock().unwrap_or_else(PoisonError::into_inner));
            match (outcome, returned.failure.take()) {
                (Ok(value), _) => returned.value = serde_json::to_value(value)?,
                (Err(error), Some((code, _))) => returned.failure = Some((code, format!("{error:#}"))),
                (Err(error), None) => return Err(error),
            }
            Ok(returned)
        });
        let mut parameters = schema_of::<A>(SchemaSettings::draft2020_12());
        let description = parameters.as_object_mut().and_then(|schema| schema.remove("description"));
        let entry = ToolEntry {
            description: description.as_ref().and_then(Value::as_str).unwrap_or_default().into(),
            parameters: String::new(),
            output: Some(schema_of::<R>(SchemaSettings::draft2020_12().for_serialize()).to_string()),
            timeout_ms: None,
            never_spills: false,
            describe: None,
            plan: None,
            execute,
            present: None,
        };
        let (planners, presenters) = Default::default();
        Self { name: name.into(), parameters, entry, planners, presenters, types: PhantomData }.planning(|_, _| Ok(()))
    }

    fn planning(mut self, plan: impl Fn(&A, &mut Plan) -> Result<()> + Send + Sync + 'static) -> Self {
        self.planners.push(Box::new(move |args, planned| plan(&A::deserialize(args)?, planned)));
        self
    }

    /// Refuses arguments for a reason that their schema cannot state, before any gate or approval sees them.
    pub fn validate(self, check: impl Fn(&A) -> Result<()> + Send + Sync + 'static) -> Self {
        self.planning(move |args, _| check(args))
    }

    /// Lets its calls run beside other such calls.
    pub fn parallel(self) -> Self {
        self.parallel_if(|_| true)
    }

    /// Lets those of its calls run beside others for which `is_safe` says so.
    pub fn parallel_if(self, is_safe: impl Fn(&A) -> bool + Send + Sync + 'static) -> Self {
        self.planning(move |args, plan| {
            plan.parallel = is_safe(args);
            Ok(())
        })
    }

    /// Says how a front end shows a call while it runs.
    pub fn call_card(self, card: impl Fn(&A) -> Card + Send + Sync + 'static) -> Self {
        self.planning(move |args, plan| {
            plan.card = Some(card(args));
            Ok(())
        })
    }
}

impl<A: DeserializeOwned, R: DeserializeOwned> Tool<A, R> {
    fn presenting(mut self, present: impl Fn(&A, &R, &mut Presentation) + Send + Sync + 'static) -> Self {
        self.presenters.push(Box::new(move |args, value, shown| {
            present(&A::deserialize(args)?, &R::deserialize(value)?, shown);
            Ok(())
        }));
        self
    }

    /// Makes the model's text. By default that is the value if it is a string, and otherwise its JSON.
    pub fn render(self, text: impl Fn(&A, &R) -> String + Send + Sync + 'static) -> Self {
        self.presenting(move |args, value, shown| shown.text = Some(text(args, value)))
    }

    /// Makes data for the tool's own view. It is logged, and the model never sees it.
    pub fn meta(self, meta: impl Fn(&A, &R) -> Value + Send + Sync + 'static) -> Self {
        self.presenting(move |args, value, shown| shown.meta = Some(meta(args, value)))
    }

    /// Says how a front end shows the result.
    pub fn result_card(self, card: impl Fn(&A, &R) -> Card + Send + Sync + 'static) -> Self {
        self.presenting(move |args, value, shown| shown.card = Some(card(args, value)))
    }
}

impl<A, R> Tool<A, R> {
    /// Replaces the description.
    pub fn description(mut self, description: impl Into<String>) -> Self {
        self.entry.description = description.into();
        self
    }

    /// Replaces the arguments' JSON Schema, as a tool that takes a [`Value`] has to.
    pub fn parameters(self, parameters: Value) -> Self {
        Self { parameters, ..self }
    }

    /// Replaces the value's JSON Schema.
    pub fn output(mut self, schema: Value) -> Self {
        self.entry.output = Some(schema.to_string());
        self
    }

    /// Limits how long the body may take.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.entry.timeout_ms = Some(timeout.as_millis().try_into().unwrap_or(u64::MAX));
        self
    }

    /// Keeps long text from being moved to a file, for a tool that limits its own.
    pub fn never_spill(mut self) -> Self {
        self.entry.never_spills = true;
        self
    }

    /// Its name and entry, for a plugin that adds it to the registry itself in order to remove it again.
    pub fn into_entry(self) -> Result<(String, ToolEntry)> {
        let Self { name, parameters, mut entry, planners, presenters, .. } = self;
        ensure!(is_tool_name(&name), "{name:?} is no tool name; use 1 to 64 letters, digits, `_` or `-`");
        entry.parameters = portable(parameters).with_context(|| format!("the tool `{name}` cannot be offered"))?;
        entry.plan = Some(Callback::new(move |args| {
            let mut plan = Plan::default();
            planners.iter().try_for_each(|planner| planner(&args, &mut plan)).map(|()| plan)
        }));
        entry.present = (!presenters.is_empty()).then(|| {
            Callback::new(move |(args, value)| {
                let mut shown = Presentation::default();
                presenters.iter().try_for_each(|presenter| presenter(&args, &value, &mut shown)).map(|()| shown)
            })
        });
        Ok((name, entry))
    }
}

/// Whether every provider accepts `name` for a tool.
pub fn is_tool_name(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

/// Some servers refuse a whole list of tools over a schema of plain `true`, or an object without `properties`.
fn portable(parameters: Value) -> Result<String> {
    let mut schema = Schema::try_from(parameters)?;
    let mut replace = ReplaceBoolSchemas::default();
    replace.skip_additional_properties = true;
    replace.transform(&mut schema);
    let root = schema.ensure_object();
    ensure!(
        *root.entry("type").or_insert(json!("object")) == "object",
        "its arguments must be a struct with named fields"
    );
    root.entry("properties").or_insert(json!({}));
    let mut schema = schema.to_value();
    // Whether maps keep their order depends on the features of the build, and the text must not.
    schema.sort_all_objects();
    Ok(schema.to_string())
}
