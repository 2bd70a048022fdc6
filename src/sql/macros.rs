//! Calls the Jinja macros that the dbt package shares, and stands in for dbt where they call back.

use std::sync::{Arc, Mutex};

use anyhow::{Result, anyhow};
use include_dir::{Dir, include_dir};
use minijinja::value::{Object, from_args};
use minijinja::{
    AutoEscape, Environment, Error, ErrorKind, State, UndefinedBehavior, Value, context,
};
use serde_json::Map;

use super::layout::laid_out;
use crate::clickhouse::Client;
use crate::registry::{Notice, Notify};
use crate::typed::quote::{identifier, literal};

static PIPELINE: Dir = include_dir!("$CARGO_MANIFEST_DIR/sql/dbt/macros/pipeline");

/// A macro can be called only within the rendering that imported it.
const CALL: &str =
    "{% import 'macros' as macros %}{% do evm_decode.run(macros, name, arguments) %}";

#[derive(Clone)]
pub struct Macros {
    templates: Arc<Environment<'static>>,
    package: Arc<Package>,
}

impl Macros {
    pub fn new(client: Option<&Client>) -> Result<Self> {
        let package = Arc::new(Package { client: client.cloned(), ..Package::default() });
        let macros = PIPELINE.files().filter_map(|file| file.contents_utf8());
        let mut templates = Environment::new();
        templates.set_auto_escape_callback(|_| AutoEscape::None);
        templates.set_trim_blocks(true);
        templates.set_lstrip_blocks(true);
        templates.set_undefined_behavior(UndefinedBehavior::SemiStrict);
        templates.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        templates.add_global("evm_decode", Value::from_dyn_object(package.clone()));
        let returning = package.clone();
        templates.add_function("return", move |value| returning.leave(Exit::Return(value)));
        templates.add_template_owned("macros", macros.collect::<String>())?;
        Ok(Self { templates: Arc::new(templates), package })
    }

    /// What a macro returns, or else its text.
    pub fn call(&self, name: &str, arguments: &[Value]) -> Result<Value> {
        let rendered = self.templates.render_str(CALL, context! { name, arguments });
        let mut rendering = self.package.lock();
        match rendering.exit.take() {
            Some(Exit::Fail(error)) => Err(error),
            _ => Ok(rendered.map(|_| std::mem::take(&mut rendering.result))?),
        }
    }

    /// The SQL that a macro comes to.
    pub fn sql(&self, name: &str, arguments: &[Value]) -> Result<String> {
        Ok(laid_out(&self.call(name, arguments)?.to_string()))
    }

    /// Passes on the warnings that the macros have given since the last time.
    pub fn report_warnings(&self, notify: Notify) {
        self.package.lock().warnings.drain(..).map(Notice::Warning).for_each(notify);
    }
}

/// `evm_decode` in a template: the macros, and what they ask of whoever renders them.
#[derive(Default)]
struct Package {
    client: Option<Client>,
    rendering: Mutex<Rendering>,
}

#[derive(Default)]
struct Rendering {
    macros: Value,
    result: Value,
    warnings: Vec<String>,
    exit: Option<Exit>,
}

/// Why a macro stopped early. Jinja has no way out of a macro but an error.
enum Exit {
    Return(Value),
    Fail(anyhow::Error),
}

impl Package {
    fn lock(&self) -> std::sync::MutexGuard<'_, Rendering> {
        self.rendering.lock().expect("nothing panics while it holds the lock")
    }

    fn leave(&self, exit: Exit) -> Result<Value, Error> {
        self.lock().exit = Some(exit);
        Err(ErrorKind::InvalidOperation.into())
    }

    fn call_macro(&self, state: &State, name: &str, args: &[Value]) -> Result<Value, Error> {
        let macros = self.lock().macros.clone();
        let result = macros.call_method(state, name, args);
        match self.lock().exit.take_if(|exit| matches!(exit, Exit::Return(_))) {
            Some(Exit::Return(value)) => Ok(value),
            _ => result,
        }
    }

    fn ask(&self, query: &str) -> Result<Vec<Vec<serde_json::Value>>> {
        let client = self.client.as_ref().ok_or_else(|| anyhow!("this needs a connection"))?;
        let rows = client.rows::<Map<_, _>>(query)?;
        Ok(rows.into_iter().map(|row| row.into_values().collect()).collect())
    }
}

impl Object for Package {
    fn call_method(
        self: &Arc<Self>,
        state: &State,
        name: &str,
        args: &[Value],
    ) -> Result<Value, Error> {
        let text = || from_args::<(String,)>(args).map(|(text,)| text);
        // The first argument names a dbt macro.
        let message = || from_args::<(Value, String)>(args).map(|(_, message)| message);
        match name {
            "run" => {
                let (macros, name, arguments) = from_args::<(Value, &str, Vec<Value>)>(args)?;
                self.lock().macros = macros;
                let result = self.call_macro(state, name, &arguments)?;
                self.lock().result = result;
            }
            "_warn" => self.lock().warnings.push(message()?),
            "_fail" => return self.leave(Exit::Fail(anyhow!(message()?))),
            "_literal" => return Ok(literal(&text()?).into()),
            "_identifier" => return Ok(identifier(&text()?).into()),
            "_how_to_name" => return Ok(format!("--column {}=NAME", text()?).into()),
            "_ask" => {
                return match self.ask(&text()?) {
                    Ok(rows) => Ok(Value::from_serialize(rows)),
                    Err(error) => self.leave(Exit::Fail(error)),
                };
            }
            _ => return self.call_macro(state, name, args),
        }
        Ok(Value::UNDEFINED)
    }
}

impl std::fmt::Debug for Package {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("evm_decode")
    }
}
