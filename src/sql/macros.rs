//! Calls the Jinja macros that the dbt package shares, and stands in for dbt where they call back.

use std::sync::{Arc, Mutex};

use anyhow::{Result, anyhow};
use include_dir::{Dir, include_dir};
use minijinja::value::{Object, ViaDeserialize, from_args};
use minijinja::{
    AutoEscape, Environment, Error, ErrorKind, State, UndefinedBehavior, Value, context,
};
use serde_json::Map;

use super::{Script, Statement};
use crate::clickhouse::Client;
use crate::registry::{Notice, Notify};
use crate::typed::quote::{identifier, literal};

static SQL: Dir = include_dir!("$CARGO_MANIFEST_DIR/sql");

/// The folders whose macros are called on `evm_decode`. dbt has only the first.
const MACROS: [&str; 2] = ["dbt/macros/pipeline", "macros"];

/// A macro can be called only within the rendering that imported it.
const IMPORT: &str = "{% import 'macros' as macros %}{% do evm_decode.load(macros) %}";

#[derive(Clone)]
pub struct Macros {
    templates: Arc<Environment<'static>>,
    package: Arc<Package>,
}

impl Macros {
    pub fn new(client: Option<&Client>) -> Result<Self> {
        let package = Arc::new(Package { client: client.cloned(), ..Package::default() });
        let text =
            |file: &include_dir::File<'static>| file.contents_utf8().unwrap_or_default().to_owned();
        let macros = MACROS.iter().flat_map(|dir| SQL.get_dir(dir)).flat_map(Dir::files);
        let mut templates = Environment::new();
        templates.set_auto_escape_callback(|_| AutoEscape::None);
        templates.set_trim_blocks(true);
        templates.set_lstrip_blocks(true);
        templates.set_undefined_behavior(UndefinedBehavior::SemiStrict);
        templates.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        templates.add_global("evm_decode", Value::from_dyn_object(package.clone()));
        let returning = package.clone();
        templates.add_function("return", move |value| returning.leave(Exit::Return(value)));
        templates.add_template_owned("macros", macros.map(text).collect::<String>())?;
        templates.set_loader(move |name| Ok(SQL.get_file(name).map(text)));
        Ok(Self { templates: Arc::new(templates), package })
    }

    /// What a macro returns, or else its text.
    pub fn call(&self, name: &str, arguments: &[Value]) -> Result<Value> {
        let call = "{% do evm_decode.run(name, arguments) %}";
        self.run(call, context! { name, arguments })?;
        Ok(std::mem::take(&mut self.package.lock().result))
    }

    /// The SQL that a macro comes to.
    pub fn sql(&self, name: &str, arguments: &[Value]) -> Result<String> {
        Ok(laid_out(&self.call(name, arguments)?.to_string()))
    }

    /// Passes on the warnings that the macros have given since the last time.
    pub fn report_warnings(&self, notify: Notify) {
        self.package.lock().warnings.drain(..).map(Notice::Warning).for_each(notify);
    }

    pub(super) fn render(&self, template: &str, values: Value, notify: Notify) -> Result<Script> {
        let rendered = self.run(&format!("{{% include '{template}' %}}"), values);
        self.report_warnings(notify);
        let statements = std::mem::take(&mut self.package.lock().statements);
        rendered.map(|()| Script(statements))
    }

    fn run(&self, text: &str, values: Value) -> Result<()> {
        let rendered = self.templates.render_str(&format!("{IMPORT}{text}"), values);
        match self.package.lock().exit.take() {
            Some(Exit::Fail(error)) => Err(error),
            _ => Ok(rendered.map(drop)?),
        }
    }
}

/// Drops blank lines, and indents by the depth of parentheses. No quoted text of ours spans lines.
pub(super) fn laid_out(sql: &str) -> String {
    let (mut out, mut depth) = (String::new(), 0usize);
    for line in sql.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let closing = line.bytes().take_while(|&byte| byte == b')').count();
        out.extend(["  ".repeat(depth.saturating_sub(closing)).as_str(), line, "\n"]);
        for unquoted in line.split(['\'', '`']).step_by(2) {
            depth = (depth + unquoted.matches('(').count())
                .saturating_sub(unquoted.matches(')').count());
        }
    }
    out.trim_end().to_owned()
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
    statements: Vec<Statement>,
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
            "load" => self.lock().macros = args[0].clone(),
            "run" => {
                let (name, arguments) = from_args::<(&str, Vec<Value>)>(args)?;
                let result = self.call_macro(state, name, &arguments)?;
                self.lock().result = result;
            }
            "emit" => {
                let (ViaDeserialize(kind), name, sql) = from_args::<(_, String, String)>(args)?;
                self.lock().statements.push(Statement { kind, name, sql: laid_out(&sql) });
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
