//! Renders our templates, and stands in for dbt where they call the pipeline's macros.

use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Result, anyhow};
use include_dir::{Dir, include_dir};
use minijinja::value::{Object, ViaDeserialize, from_args};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, State, UndefinedBehavior, Value};
use serde_json::Map;

use super::{Script, Statement};
use crate::clickhouse::Client;
use crate::registry::{Notice, Notify};
use crate::typed::quote::{identifier, literal};

static SQL: Dir = include_dir!("$CARGO_MANIFEST_DIR/sql");

/// The folders whose macros are called on `evm_decode`. dbt has only the first.
const MACROS: [&str; 2] = ["dbt/macros/pipeline", "macros"];

pub(super) fn render(
    template: &str,
    values: Value,
    client: Option<&Client>,
    notify: Notify,
) -> Result<Script> {
    let package = Arc::new(Package { client: client.cloned(), ..Package::default() });
    let text =
        |file: &include_dir::File<'static>| file.contents_utf8().expect("SQL is text").to_owned();
    let macros = MACROS.iter().flat_map(|dir| SQL.get_dir(dir).expect("it is built in").files());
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
    for file in SQL.files() {
        templates.add_template_owned(file.path().to_string_lossy(), text(file))?;
    }
    let start = "{% import 'macros' as macros %}{% do evm_decode.load(macros) %}";
    let rendered = templates.render_str(&format!("{start}{{% include '{template}' %}}"), values);
    package.warnings.lock().expect("no panic").drain(..).map(Notice::Warning).for_each(notify);
    if let Some(Exit::Fail(error)) = package.exit.lock().expect("no panic").take() {
        return Err(error);
    }
    rendered?;
    Ok(Script(std::mem::take(&mut package.statements.lock().expect("no panic"))))
}

/// Drops blank lines, and indents by the depth of parentheses. No quoted text of ours spans lines.
fn laid_out(sql: &str) -> String {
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

/// `evm_decode` in a template: the pipeline's macros, and what they ask of whoever renders them.
#[derive(Default)]
struct Package {
    client: Option<Client>,
    macros: OnceLock<Value>,
    statements: Mutex<Vec<Statement>>,
    warnings: Mutex<Vec<String>>,
    exit: Mutex<Option<Exit>>,
}

/// Why a macro stopped early. Jinja has no way out of a macro but an error.
enum Exit {
    Return(Value),
    Fail(anyhow::Error),
}

impl Package {
    fn leave(&self, exit: Exit) -> Result<Value, Error> {
        *self.exit.lock().expect("no panic") = Some(exit);
        Err(ErrorKind::InvalidOperation.into())
    }

    fn call_macro(&self, state: &State, name: &str, args: &[Value]) -> Result<Value, Error> {
        let result =
            self.macros.get().expect("they are loaded first").call_method(state, name, args);
        match self.exit.lock().expect("no panic").take_if(|exit| matches!(exit, Exit::Return(_))) {
            Some(Exit::Return(value)) => Ok(value),
            _ => result,
        }
    }

    fn ask(&self, query: &str) -> Result<Vec<Vec<serde_json::Value>>> {
        let client = self.client.as_ref().expect("only the registry is made with no connection");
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
        Ok(match name {
            "load" => self.macros.get_or_init(|| args[0].clone()).clone(),
            "emit" => {
                let (ViaDeserialize(kind), name, sql) = from_args::<(_, String, String)>(args)?;
                let statement = Statement { kind, name, sql: laid_out(&sql) };
                self.statements.lock().expect("no panic").push(statement);
                Value::UNDEFINED
            }
            "_literal" => literal(&text()?).into(),
            "_identifier" => identifier(&text()?).into(),
            "_how_to_name" => format!("--column {}=NAME", text()?).into(),
            "_ask" => match self.ask(&text()?) {
                Ok(rows) => Value::from_serialize(rows),
                Err(error) => self.leave(Exit::Fail(error))?,
            },
            "_fail" => self.leave(Exit::Fail(anyhow!(message()?)))?,
            "_warn" => {
                self.warnings.lock().expect("no panic").push(message()?);
                Value::UNDEFINED
            }
            _ => self.call_macro(state, name, args)?,
        })
    }
}

impl std::fmt::Debug for Package {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("evm_decode")
    }
}
