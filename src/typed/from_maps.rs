//! Plans the views of `--typed`, whose columns cast the decoded maps `_evm_params` and `_evm_outputs`.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::from_text::{column_type, from_text};
use super::from_words::stored_type;
use super::names::{Names, snake_case, view_name};
use super::quote::literal;
use super::{column_name, namings};
use crate::abi::{Entry, Kind, Param, Type, keys, moves_a_name};

/// The stored table can look up this many values by their place, and any by its key.
const INDEXED_PLACES: usize = 3;

/// What a row shows of its entry, apart from the names: the kind, the signature and the count of topics.
pub type Form = (Kind, String, usize);

pub fn form(entry: &Entry) -> Form {
    (entry.kind, entry.signature(), entry.topic_count())
}

/// The views of one alias over one table.
pub struct Request<'a> {
    /// What each view's name starts and ends with.
    pub prefix: &'a str,
    pub suffix: &'a str,
    /// The names of the columns that are no parameters.
    pub other_columns: &'a [String],
    pub has_outputs: bool,
    /// The folder's entries, whichever contracts have them.
    pub known: &'a HashMap<Form, Vec<&'a Entry>>,
    /// The table has an index of values by their keys, and only `known` entries fill it.
    pub looks_up_keys: bool,
}

pub struct Plan<'a> {
    pub view: String,
    pub entry: &'a Entry,
    /// Each with its SQL.
    pub columns: Vec<(String, String)>,
    /// They pick among the rows of the entry's form.
    pub conditions: Vec<String>,
    /// A row that lacks one of these cannot be shown.
    pub needed_keys: Vec<String>,
}

/// Of the `entries` of one form, the first names the columns. `views` has the names that are taken.
pub fn plans<'a>(entries: &[&'a Entry], request: &Request, views: &mut Names) -> Vec<Plan<'a>> {
    let mut by_form = IndexMap::<_, Vec<_>>::new();
    entries.iter().for_each(|&entry| by_form.entry(form(entry)).or_default().push(entry));
    let mut groups = Vec::new();
    for (form, own) in &by_form {
        let known = request.known.get(form).map_or(&[][..], Vec::as_slice);
        groups.extend(namings::groups(own, known).into_iter().map(|group| (group, known)));
    }
    let mut name_uses = HashMap::<_, usize>::new();
    for (group, _) in &groups {
        *name_uses.entry(snake_case(&group.entries[0].name)).or_default() += 1;
    }
    let plan = |(namings::Group { entries, conditions }, known): (namings::Group<'a>, _)| {
        let entry = entries[0];
        let is_shared = name_uses[&snake_case(&entry.name)] > 1;
        let view = views.claim(&view_name(request.prefix, entry, is_shared, request.suffix), &[""]);
        let mut plan =
            Plan { view, entry, conditions, columns: Vec::new(), needed_keys: Vec::new() };
        plan.add_inputs(&entries, if request.looks_up_keys { known } else { &[] });
        if request.has_outputs {
            plan.add_outputs(&entries);
        }
        let mut names = Names::from_iter(request.other_columns.iter().cloned());
        plan.columns.iter_mut().for_each(|(name, _)| *name = names.claim_column(name));
        plan
    };
    groups.into_iter().map(plan).collect()
}

impl Plan<'_> {
    /// Values go by position. Only one that a user may search for, and that all the `known` entries
    /// name alike, goes by its key.
    fn add_inputs(&mut self, entries: &[&Entry], known: &[&Entry]) {
        let inputs = &self.entry.inputs;
        for (at, (key, param)) in keys(inputs).into_iter().zip(inputs).enumerate() {
            let common = common_type(entries.iter().map(|entry| &entry.inputs[at]));
            let name = if common.is_some() { column_name(key.clone(), param) } else { key.clone() };
            let ty = common.unwrap_or(Type::String);
            let is_looked_up = at >= INDEXED_PLACES
                && column_type(&ty) == "String"
                && !known.is_empty()
                && known.iter().all(|other| keys(&other.inputs)[at] == key);
            let text = match is_looked_up {
                true => format!("_evm_params[{}]", literal(&key)),
                false => format!("mapValues(_evm_params)[{}]", at + 1),
            };
            self.needed_keys.extend(is_looked_up.then_some(key));
            self.columns.push((name, from_text(&ty, &text)));
        }
    }

    /// A selector does not cover the outputs. If the entries differ in them, each name gets a column.
    fn add_outputs(&mut self, entries: &[&Entry]) {
        let lists = entries.iter().map(|entry| &entry.outputs[..]);
        let lists = Vec::from_iter(lists.filter(|outputs| !outputs.is_empty()));
        let types = |list: &[Param]| Vec::from_iter(list.iter().map(|param| param.ty.to_string()));
        let are_alike = lists
            .iter()
            .all(|list| types(list) == types(lists[0]) && !moves_a_name(list, lists[0]));
        let mut by_key = IndexMap::<_, (usize, Vec<_>)>::new();
        for list in lists.iter().take(if are_alike { 1 } else { lists.len() }) {
            for (at, (key, param)) in keys(list).into_iter().zip(*list).enumerate() {
                by_key.entry(key).or_insert((at, Vec::new())).1.push(param);
            }
        }
        for (key, (at, params)) in by_key {
            let (is_there, text) = if are_alike {
                (
                    format!("length(_evm_outputs) > {at}"),
                    format!("mapValues(_evm_outputs)[{}]", at + 1),
                )
            } else {
                let key = literal(&key);
                (format!("mapContains(_evm_outputs, {key})"), format!("_evm_outputs[{key}]"))
            };
            let name = if params[0].name.is_empty() { at.to_string() } else { key };
            // Structs that differ in their names stay JSON.
            let is_one_type = params.iter().all(|param| param.ty == params[0].ty);
            let ty = if is_one_type { &params[0].ty } else { &Type::String };
            let value = from_text(ty, &text);
            // A call that failed returned nothing. An array or a tuple cannot be NULL.
            let value = match ty {
                Type::Array(..) | Type::Tuple(_) => value,
                _ => format!("if({is_there}, {value}, NULL)"),
            };
            self.columns.push((format!("output_{name}"), value));
        }
    }
}

/// `None` if some entries index the parameter, and so have its hash, and others have its value.
fn common_type<'a>(params: impl Iterator<Item = &'a Param>) -> Option<Type> {
    let mut types = params.map(stored_type);
    let first = types.next()?;
    types.all(|other| other.to_string() == first.to_string()).then_some(first)
}
