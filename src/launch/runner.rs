//! Selects the runner for each request: a shell command, or an available host with a model.

use std::collections::BTreeMap;

use super::{
    availability::HostAvailability,
    host::{self, TemplateContext},
};
use crate::{
    base::error::{Error, Result},
    engine::{agents, dispatch::reissue},
    format::{
        launch::{self, HostLaunchConfig, HostSelection},
        name_list::NameList,
        request::Request,
        role::Role,
    },
    hosts::Host,
    mailbox::{root::PyramidRoot, run::Run, state::MailboxState},
    qc::ledger::Ledger,
    view::usage::UsageCaps,
};

pub struct RunnerConfig {
    /// The command for the kinds that have no host.
    command: Option<String>,
    default_selection: HostSelection,
    kinds: BTreeMap<String, HostSelection>,
    pub(super) hosts: BTreeMap<String, HostLaunchConfig>,
    /// The models of `--model HOST=NAMES`.
    host_models: BTreeMap<String, NameList>,
    /// Commands that agents may run, in addition to the built-in allowlist.
    pub allowed: Vec<String>,
}

#[derive(Clone)]
pub enum Runner<'a> {
    Command(&'a str),
    Agent { name: &'a str, host: &'a HostLaunchConfig, model: Option<String> },
}

/// The command-line values. A host or a model is `NAMES` or `KIND=NAMES`.
pub struct RunnerArgs {
    pub command: Option<String>,
    pub hosts: Vec<String>,
    pub models: Vec<String>,
    pub allowed: Vec<String>,
}

impl RunnerConfig {
    pub fn from_args(root: &PyramidRoot, args: RunnerArgs) -> Result<Self> {
        let settings = &root.config.launch;
        let mut default_selection =
            HostSelection { host: settings.host.clone(), model: settings.model.clone() };
        let mut kinds = settings.kinds.clone();
        // With `--cmd`, ignore the configured hosts, so that no paid agent starts unexpectedly.
        if args.command.is_some() {
            (default_selection, kinds) = Default::default();
        }
        for value in &args.hosts {
            let (kind, names) = parse_selection("--host", value)?;
            let selection =
                kind.map_or(&mut default_selection, |kind| kinds.entry(kind).or_default());
            if selection.host.as_ref().is_some_and(|other| other[0] != names[0]) {
                selection.model = None;
            }
            selection.host = Some(names);
        }
        if default_selection.host.is_some() == args.command.is_some() {
            return Err(Error::input(
                "exactly one of --host NAME or --cmd COMMAND is required",
            )
            .with_hint(
                format!("for example: pyr-run plan.md --host {}; --host KIND=NAME can be added to either", Host::ALL[0].name()),
            ));
        }
        let names = kinds
            .values()
            .chain([&default_selection])
            .flat_map(|selection| selection.host.as_deref().unwrap_or_default());
        let hosts = names.map(|name| Ok((name.clone(), host::resolve_host(root, name)?)));
        let hosts: BTreeMap<_, _> = hosts.collect::<Result<_>>()?;
        if hosts.is_empty() && !(args.models.is_empty() && args.allowed.is_empty()) {
            return Err(Error::input("--model and --allow require --host"));
        }
        let mut host_models = BTreeMap::new();
        for value in &args.models {
            match parse_selection("--model", value)? {
                (None, names) => default_selection.model = Some(names),
                (Some(key), names) if hosts.contains_key(&key) && !kinds.contains_key(&key) => {
                    host_models.insert(key, names);
                }
                (Some(kind), names) => kinds.entry(kind).or_default().model = Some(names),
            }
        }
        for command in settings.allow.iter().filter(|_| !hosts.is_empty()) {
            host::require_trust(root, &launch::format_allow_consent(command))?;
        }
        let allowed = [settings.allow.clone(), args.allowed].concat();
        Ok(Self { command: args.command, default_selection, kinds, hosts, host_models, allowed })
    }

    pub fn require_installed(&self, root: &PyramidRoot) -> Result<()> {
        for (name, host) in &self.hosts {
            let program = &host::build_invocation(host, &TemplateContext::default())?.argv[0];
            if host::find_program(program, root.project_dir()).is_none() {
                return Err(Error::input(format!(
                    "cannot find `{program}`, the program of host {name}"
                ))
                .with_hint("install it, or add its directory to PATH"));
            }
        }
        Ok(())
    }

    /// Fails if a cap in `caps` applies to a value that a runner does not report.
    pub fn require_usage_reporting(&self, caps: &UsageCaps) -> Result<()> {
        let find_unreporting = |reports: fn(&HostLaunchConfig) -> bool| {
            let host = self.hosts.iter().find(|(_, host)| !reports(host));
            let command = self.hosts.is_empty().then(|| "a command".to_owned());
            host.map(|(name, _)| name.clone()).or(command)
        };
        if let Some(runner_name) =
            caps.tokens.and(find_unreporting(|host| host.input_tokens.is_some()))
        {
            return Err(Error::input(format!(
                "--max-tokens cannot be enforced: {runner_name} does not report tokens"
            )));
        } else if let Some(runner_name) =
            caps.cost.and(find_unreporting(|host| host.cost.is_some()))
        {
            let cause =
                format!("--max-cost cannot be enforced: {runner_name} does not report cost");
            return Err(match find_unreporting(|host| host.input_tokens.is_some()) {
                Some(_) => Error::input(cause),
                None => Error::input(cause).with_hint("use --max-tokens instead"),
            });
        }
        Ok(())
    }

    fn get_selection(&self, request: &Request) -> &HostSelection {
        let review_fallback = || {
            self.kinds.get(Role::Reviewer.kind()).filter(|_| request.kind == Role::Verifier.kind())
        };
        self.kinds.get(&request.kind).or_else(review_fallback).unwrap_or(&self.default_selection)
    }

    /// The hosts for `request`, in order of preference. Empty if it runs the command.
    pub(super) fn list_hosts(&self, request: &Request) -> &[String] {
        let hosts = self.get_selection(request).host.as_deref();
        hosts.or(self.default_selection.host.as_deref()).unwrap_or_default()
    }

    pub(super) fn select_runner(
        &self,
        run: &Run,
        request: &Request,
        availability: &HostAvailability,
    ) -> Result<Runner<'_>> {
        let names = self.list_hosts(request);
        let Some(name) =
            names.iter().find(|name| availability.is_available(name)).or(names.first())
        else {
            return Ok(Runner::Command(
                self.command.as_deref().expect("`from_args` requires a command or a host"),
            ));
        };
        let model = match self.list_models(&run.root, request, name).as_deref() {
            None => None,
            Some([model]) => Some(model.clone()),
            Some(models) => models.get(count_escalations(run, request)?).or(models.last()).cloned(),
        };
        // A newline would split the model into separate arguments.
        let model = model.map(|model| model.replace(['\n', '\r'], " "));
        Ok(Runner::Agent { name, host: &self.hosts[name], model })
    }

    /// Hosts do not share model names, so those given with a list of hosts apply to its first.
    fn list_models(
        &self,
        root: &PyramidRoot,
        request: &Request,
        name: &String,
    ) -> Option<NameList> {
        let (host, is_first) = (&self.hosts[name], self.list_hosts(request).first() == Some(name));
        let is_default =
            self.default_selection.host.as_ref().is_some_and(|hosts| hosts[0] == *name);
        let request_models = request.model.as_ref().and_then(|model| model.parse().ok());
        let agent_models =
            || host.pool_models?.then(|| agents::get_agent_model(root, request))??.parse().ok();
        request_models
            .or_else(|| self.get_selection(request).model.clone())
            .filter(|_| is_first)
            .or_else(|| self.host_models.get(name).cloned())
            .or_else(|| self.default_selection.model.clone().filter(|_| is_default))
            .or_else(agent_models)
            .or_else(|| host.model.clone())
    }
}

/// The failed attempts of `request`. A fixer adds the failed check and the failed fixes of its
/// hardest finding.
fn count_escalations(run: &Run, request: &Request) -> Result<usize> {
    let mut count = reissue::count_failed_attempts(request);
    if let Some(scope) = request.qc_of.as_ref().filter(|_| request.role() == Role::Fixer) {
        let ledger = Ledger::from_events(&MailboxState::load(run)?.events);
        let findings = ledger.open_findings_in(scope);
        count += findings
            .map(|finding| finding.failed_fixes.len() + usize::from(finding.check.is_some()))
            .max()
            .unwrap_or(0);
    }
    Ok(count)
}

/// Parses `[KEY=]NAMES`. An `=` in brackets is part of a model's name.
fn parse_selection(flag: &str, value: &str) -> Result<(Option<String>, NameList)> {
    let pair = value.split_once('=').filter(|(key, _)| !key.contains('['));
    let names = pair.map_or(value, |(_, names)| names).parse();
    let names = names.map_err(|error| Error::input(format!("{flag} {value}: {error}")))?;
    Ok((pair.map(|(key, _)| key.to_lowercase()), names))
}
