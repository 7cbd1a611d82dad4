//! `pyr-request add`.

use std::path::PathBuf;

use serde_json::Value;

use crate::{
    base::{
        error::{Error, ExitKind, Result},
        input::{self, Input},
        text,
    },
    engine::request::add::RequestSpec,
    format::{id::RequestRef, json_records, request::MAX_BODY_BYTES},
    mailbox::run::Run,
    outbox::client,
    tools::{
        args::RunArgs,
        console,
        operands::{self, STDIN_OPERAND},
        rows,
    },
};

/// The keys of a `show --json` row that a new request takes over. The others describe its state.
const COPIED_KEYS: [&str; 11] = [
    "title",
    "body",
    "id",
    "worker_id",
    "kind",
    "after",
    "touches",
    "context",
    "key",
    "model",
    "priority",
];
const MAX_BATCH_BYTES: u64 = 256 << 20;

#[derive(clap::Args)]
pub struct AddArgs {
    /// A one-line description of the work
    #[arg(required_unless_present = "jsonl", allow_hyphen_values = true, value_parser = parse_title)]
    title: Option<String>,
    /// Files with the request body, or - for standard input
    #[arg(value_name = "FILE", conflicts_with = "body")]
    files: Vec<PathBuf>,
    /// The request body
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    body: Option<String>,
    /// The request id [default: req-NNNN, or WORKER-NN]
    #[arg(long)]
    id: Option<String>,
    /// The parent worker
    #[arg(long, value_name = "W")]
    worker: Option<String>,
    /// A short label [default: implement]
    #[arg(long, value_name = "K")]
    kind: Option<String>,
    /// Requests that must succeed first; - reads them from standard input
    #[arg(long, value_name = "ID,..", value_delimiter = ',')]
    after: Vec<String>,
    /// Files to reserve while the request is in flight
    #[arg(long, value_name = "GLOB")]
    touches: Vec<String>,
    /// A file for the agent to read
    #[arg(long, value_name = "PATH")]
    context: Vec<String>,
    /// Requests with a higher N are claimed first [default: 0]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    priority: Option<i32>,
    /// An idempotency key: repeating the add prints the existing request
    #[arg(long, value_name = "K", allow_hyphen_values = true)]
    key: Option<String>,
    /// The model to dispatch the request to
    #[arg(long, value_name = "M")]
    model: Option<String>,
    /// Add a batch: JSON objects with these flag names as keys, or from show --json
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ["title", "body", "id", "key"])]
    jsonl: Vec<PathBuf>,
}

impl AddArgs {
    pub fn run(self, target: &RunArgs, json: bool) -> Result<ExitKind> {
        if self.after.iter().any(|name| name == STDIN_OPERAND)
            && self.files.iter().chain(&self.jsonl).any(|path| path == STDIN_OPERAND)
        {
            return Err(Error::input("--after and FILE cannot both read standard input"));
        }
        // `--after "$(...)"` has a reference on each line.
        let after = operands::expand_stdin(&self.after)?;
        let defaults = RequestSpec {
            title: self.title.unwrap_or_default(),
            body: self.body.unwrap_or_default(),
            id: self.id,
            worker: self.worker,
            kind: self.kind,
            after: after
                .iter()
                .flat_map(|list| list.split_whitespace())
                .map(String::from)
                .collect(),
            touches: self.touches,
            context: self.context,
            key: self.key,
            model: self.model,
            priority: self.priority,
            ..RequestSpec::default()
        };
        if self.jsonl.is_empty() {
            let hint = "pass short text with: --body TEXT";
            let (run, ids) =
                operands::with_joined_input(&self.files, MAX_BODY_BYTES, hint, |input| {
                    let spec = match input {
                        Some(input) => RequestSpec { body: read_body(input)?, ..defaults },
                        None => defaults,
                    };
                    add_specs(target, vec![spec])
                })?;
            return print_added(&run, &ids, json);
        }
        Ok(operands::run_each(&self.jsonl, |path| {
            let (run, ids) = input::with_input(path, MAX_BATCH_BYTES, |input| {
                let text = input.read_text(MAX_BATCH_BYTES)?;
                let added =
                    parse_batch(&text, &defaults).and_then(|specs| add_specs(target, specs));
                added.map_err(|error| match (&error.path, error.line) {
                    (None, Some(_)) => error.in_file(input.name().display()),
                    _ => error,
                })
            })?;
            print_added(&run, &ids, json)
        }))
    }
}

fn add_specs(target: &RunArgs, specs: Vec<RequestSpec>) -> Result<(Run, Vec<String>)> {
    let names = specs.iter().take(1).flat_map(|spec| spec.worker.iter().chain(&spec.after));
    let reference =
        names.filter_map(|name| name.parse::<RequestRef>().ok()).find(|name| name.run.is_some());
    let run = target.open_referenced_run(reference.as_ref())?;
    client::add_requests(&run, specs).map(|ids| (run, ids))
}

fn print_added(run: &Run, ids: &[String], json: bool) -> Result<ExitKind> {
    let lines = ids.iter().map(|id| rows::format_reference(run, &run.make_reference(id), json));
    lines.collect::<Result<String>>().and_then(|lines| console::print_or_fail(&lines)).map_err(
        |error| {
            let ids = text::join_truncated(ids, 10);
            error.with_hint(format!("already created in run {}: {ids}", run.id))
        },
    )?;
    Ok(ExitKind::Success)
}

/// Accepts a title that starts with a hyphen, unless it looks like a misspelled flag.
fn parse_title(text: &str) -> Result<String, &'static str> {
    let name =
        text.strip_prefix("--").or(text.strip_prefix('-')).and_then(|flag| flag.split('=').next());
    let is_flag = name.is_some_and(|name| {
        name.starts_with(char::is_alphabetic) && !name.contains(char::is_whitespace)
    });
    if is_flag { Err("unknown flag") } else { Ok(text.into()) }
}

/// Reads a request body. Valid UTF-8 is kept unchanged, including a byte-order mark.
fn read_body(input: &mut Input) -> Result<String> {
    String::from_utf8(input.read_bytes(MAX_BODY_BYTES)?)
        .or_else(|_| input.read_text(MAX_BODY_BYTES))
}

/// Parses the JSON records in `text` into specs, filling unset fields from `defaults`.
fn parse_batch(text: &str, defaults: &RequestSpec) -> Result<Vec<RequestSpec>> {
    let parse_spec = |record: Result<(usize, Value)>| {
        let (line_number, mut record) = record?;
        let source_run = record.get("run").and_then(Value::as_str).map(String::from);
        let copy_of = strip_state_keys(&mut record).map_err(|e| e.with_line(line_number))?;
        let spec: RequestSpec = serde_json::from_value(record)
            .map_err(|error| json_records::convert_error(line_number, &error))?;
        Ok(RequestSpec {
            worker: spec.worker.or_else(|| defaults.worker.clone()),
            kind: spec.kind.or_else(|| defaults.kind.clone()),
            model: spec.model.or_else(|| defaults.model.clone()),
            priority: spec.priority.or(defaults.priority),
            after: [spec.after, defaults.after.clone()].concat(),
            touches: [spec.touches, defaults.touches.clone()].concat(),
            context: [spec.context, defaults.context.clone()].concat(),
            line_number: Some(line_number),
            copy_of,
            source_run,
            ..spec
        })
    };
    json_records::parse_records(text).map(parse_spec).collect()
}

/// If `record` is a row that `show --json` printed, reduces it to a spec and returns its id.
fn strip_state_keys(record: &mut Value) -> Result<Option<String>> {
    let Some(row) = record.as_object_mut() else {
        return Err(Error::input("expected a JSON object"));
    };
    let id = row.get("request_id").and_then(Value::as_str).filter(|_| row.contains_key("run"));
    let Some(id) = id.map(String::from) else { return Ok(None) };
    if !row.contains_key("body") {
        return Err(Error::input(format!("the row of {id} has no `body`"))
            .with_hint("print rows with their bodies: pyr-request show --all --json"));
    }
    if let Some(worker) = row.remove("worker") {
        row.insert("worker_id".into(), worker);
    }
    row.retain(|key, value| match key.as_str() {
        // A plan's worker is its own `worker_id`.
        "worker_id" => *value != *id,
        "priority" => value.is_i64(),
        key => COPIED_KEYS.contains(&key),
    });
    Ok(Some(id))
}
