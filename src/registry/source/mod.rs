//! Tells what kind of file holds an ABI, and reads the kinds that the SQL functions do not.

mod script;
mod solidity;
mod syntax;

use std::path::Path;

use anyhow::{Result, bail, ensure};
use serde_json::Value;
use serde_json::value::RawValue;

pub use script::without_abi_suffix;

use crate::abi::wrapper::{self, Found};
use crate::abi::{Abi, Entry, Kind};

type Warn<'a> = &'a mut dyn FnMut(String);

const SCRIPT_ENDINGS: [&str; 8] = ["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"];

const PYTHON_ENDINGS: [&str; 3] = ["py", "pyi", "pyw"];

const NO_PYTHON: &str = "Python source is not read; copy the ABI's list into a file of its own, or save it \
    with `python -c 'import json, MODULE; print(json.dumps(MODULE.ABI))' > abi.json`";

/// What a line of each language starts with, for a file whose ending does not tell.
const SCRIPT_STARTS: [&str; 5] = ["export ", "const ", "let ", "var ", "module.exports"];
const SOLIDITY_STARTS: [&str; 6] =
    ["pragma ", "import ", "contract ", "interface ", "library ", "abstract contract "];

/// The ABIs of a file, and at least one. Of Solidity, only `contract` is read if it is given.
pub fn find_abis<'a>(
    path: &Path,
    text: &'a str,
    contract: Option<&str>,
    warn: Warn,
) -> Result<Vec<Found<'a>>> {
    let text = without_fence(text.trim());
    let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let has_line = |starts: &[&str]| {
        text.lines().any(|line| starts.iter().any(|start| line.trim_start().starts_with(start)))
    };
    let is_script = SCRIPT_ENDINGS.contains(&&*ending);
    let code = without_comments_above(text);
    if code.starts_with(['[', '{']) || (code.starts_with(['"', '\'']) && !is_script) {
        return json(text);
    }
    if has_line(&[SOLC_HEADING]) {
        return solc_listing(text);
    }
    if is_script {
        return script::find_abis(text, warn);
    }
    ensure!(
        !matches!(&*ending, "vy" | "vyi"),
        "Vyper source is not read; give the output of `vyper -f abi` instead"
    );
    let signatures = Abi::parse(text.as_bytes());
    if !signatures.problems.is_empty() {
        ensure!(!PYTHON_ENDINGS.contains(&&*ending), NO_PYTHON);
        if ending != "sol" && has_line(&SCRIPT_STARTS) {
            return script::find_abis(text, warn);
        }
        ensure!(ending == "sol" || !text.lines().any(is_python), NO_PYTHON);
        let has_anywhere = || SOLIDITY_STARTS.iter().any(|start| text.contains(start));
        if has_line(&SOLIDITY_STARTS) || (ending == "sol" && has_anywhere()) {
            return solidity::find_abis(path, text, contract, warn);
        }
        refuse_other_text(text, &signatures)?;
    }
    Ok(wrapper::find_abis(text)?)
}

/// `import json`, `from web3 import Web3` or `ABI = [`, none of which Solidity has.
fn is_python(line: &str) -> bool {
    let is_name = |text: &str| text.chars().all(|c| c.is_alphanumeric() || "_.".contains(c));
    match Vec::from_iter(line.trim_end().split(' '))[..] {
        ["import", module] | ["from", module, "import", ..] => is_name(module),
        [name, "=", ..] => is_name(name) && name.to_lowercase().contains("abi"),
        _ => false,
    }
}

/// Text that was copied from a Markdown page with its backticks.
fn without_fence(text: &str) -> &str {
    let inside = || text.strip_prefix("```")?.strip_suffix("```")?.split_once('\n');
    inside().map_or(text, |(_language, code)| code.trim())
}

fn without_comments_above(mut text: &str) -> &str {
    loop {
        let end = match text.get(..2) {
            Some("//") => "\n",
            Some("/*") => "*/",
            _ => return text,
        };
        text = text.split_once(end).map_or("", |(_, after)| after.trim_start());
    }
}

/// JSON, JSON values in a row, or a literal as JavaScript or Python prints it.
fn json(text: &str) -> Result<Vec<Found<'_>>> {
    let strict = wrapper::find_abis(text);
    if serde_json::from_str::<&RawValue>(text).is_ok() {
        return Ok(strict?);
    }
    let in_a_row = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let values = in_a_row.collect::<Result<Vec<_>, _>>().ok();
    match values.or_else(|| script::literals(text)) {
        Some(values) => find_in(&joined(values)),
        // It is read as it stands, so that the error names the place.
        None => Ok(strict?),
    }
}

/// Several entries, or several lists of them, are one list.
fn joined(mut values: Vec<Value>) -> Value {
    if values.len() == 1 {
        return values.remove(0);
    }
    let elements = |value| if let Value::Array(elements) = value { elements } else { vec![value] };
    values.into_iter().flat_map(elements).collect()
}

fn find_in(json: &Value) -> Result<Vec<Found<'static>>> {
    Ok(wrapper::find_abis(&json.to_string())?.into_iter().map(Found::into_owned).collect())
}

const SOLC_HEADING: &str = "Contract JSON ABI";

/// What `solc --abi` prints: `======= FILE:NAME =======`, the heading and the ABI, many times.
fn solc_listing(text: &str) -> Result<Vec<Found<'static>>> {
    let mut contracts = serde_json::Map::new();
    for section in text.split("======= ") {
        if let Some((above, below)) = section.split_once(SOLC_HEADING) {
            let name = above.split_once(" =======").map_or("", |(name, _)| name);
            let abi = serde_json::Deserializer::from_str(below).into_iter::<Value>().next();
            contracts.insert(name.into(), serde_json::json!({ "abi": abi.transpose()? }));
        }
    }
    find_in(&contracts.into())
}

/// A page or a program may have a line such as `main()`, and is no list of signatures for that.
fn refuse_other_text(text: &str, read: &Abi) -> Result<()> {
    let digits = text.trim_start_matches("0x");
    if digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        bail!("it is hex, such as bytecode or an address, and holds no ABI");
    }
    ensure!(!text.starts_with('<'), "it is a web page, and holds no ABI");
    let functions = read.of_kind(Kind::Function).count();
    let is_bare = |entry: &Entry| {
        let with_keyword = || format!("{} {}(", entry.kind.keyword(), entry.name);
        entry.inputs.is_empty() && !text.contains(&with_keyword())
    };
    if (1..read.problems.len()).contains(&functions)
        && read.of_kind(Kind::Function).all(is_bare)
        && read.entries.len() == 2 * functions
    {
        bail!("most of its lines are no signatures: {}", read.problems[0]);
    }
    Ok(())
}
