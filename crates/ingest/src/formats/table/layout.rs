//! Which cell of a row holds what, from the header and a look at the rows below it.

use std::collections::BTreeMap;

use foldhash::HashMap;
use gpuscope_model::text::list;
use gpuscope_model::{Field, Unit};

use super::header::{self, Role, Tool};
use super::split::{Cells, Separator};
use super::survey::{Rotation, Survey};
use crate::batch::{Measure, Slot};
use crate::cell::clock::{Clock, Count};
use crate::cell::labels::{self, Labels};
use crate::cell::name::{Meaning, Origin};
use crate::cell::number::{Decimal, NumberReader};
use crate::formats::Context;

/// The columns about one GPU of a row. Most tables have one such group.
#[derive(Clone)]
pub struct Group {
    pub labels: Labels,
    pub columns: Vec<(usize, NumberReader)>,
    /// Columns that each hold one bit of the clock reasons. Together they add a slot.
    pub reasons: Vec<(usize, usize)>,
    pub shape: u32,
}

#[derive(Clone)]
pub enum Body {
    Wide(Vec<Group>),
    Long {
        metric: Option<usize>,
        value: usize,
    },
    /// A header of something else, and why its rows are of no use.
    Useless(&'static str),
}

#[derive(Clone)]
pub struct Layout {
    pub separator: Separator,
    pub width: usize,
    /// Rows may stop here, since what follows is of no use or is often left off.
    pub least_width: usize,
    pub time: Option<usize>,
    pub date: Option<usize>,
    pub count: Count,
    pub entity: Option<usize>,
    /// Each with its key; `None` for a cell that holds a whole label set.
    pub labels: Vec<(usize, Option<String>)>,
    pub body: Body,
    pub decimal: Decimal,
    /// How GPUs take turns, if no column names them.
    pub rotation: Option<Rotation>,
    pub job_names_workload: bool,
    pub format: &'static str,
    /// How many names were understood.
    pub understood: usize,
    pub note: Option<String>,
}

impl Layout {
    /// `None` if the names are no header. `below` is the text that follows it.
    pub fn new(
        mut names: Vec<String>,
        separator: Separator,
        below: &[u8],
        clock: &Clock,
        context: &Context,
    ) -> Option<Layout> {
        let tool = header::tool(&mut names);
        let roles_with = |names: &[String], units: &dyn Fn(usize) -> Option<Unit>| {
            let role = |(column, name): (usize, &String)| header::role(name, tool, units(column), context);
            let mut roles: Vec<Role> = names.iter().enumerate().map(role).collect();
            header::drop_doubtful(names, &mut roles, context);
            roles
        };
        let roles = roles_with(&names, &|_| None);
        let has = |test: fn(&Role) -> bool| roles.iter().any(test);
        let is_export =
            has(|role| matches!(role, Role::Unnamed)) && has(|role| matches!(role, Role::Time(..)));
        (is_export || has(|role| matches!(role, Role::Measure(..) | Role::Value | Role::Pid)))
            .then_some(())?;
        // `ts` and awk put a time before every line of a dmon log.
        let stamped = tool != Tool::Any && Survey::has_wider_rows(below, separator, names.len());
        let mut time = roles
            .iter()
            .enumerate()
            .filter_map(|(column, role)| match role {
                Role::Time(rank, unit) => Some((*rank, column, *unit)),
                _ => None,
            })
            .min_by_key(|(rank, column, _)| (*rank, *column));
        if stamped && time.is_none() {
            names.insert(0, "timestamp".into());
            time = Some((0, 0, None));
        }
        let survey = Survey::new(below, separator, names.len(), time.map(|(_, column, _)| column));
        let mut roles = roles_with(&names, &|column| survey.unit(column));
        for (column, role) in roles.iter_mut().enumerate() {
            if matches!(role, Role::Label(key) if ["index", "idx", "id"].contains(&key.as_str()))
                && survey.counts_rows(column)
            {
                *role = Role::Ignored;
            }
        }

        let find = |test: fn(&Role) -> bool| roles.iter().position(test);
        // A data frame's index has no name, or any.
        let is_stamp = |column: &usize| {
            matches!(roles[*column], Role::Ignored | Role::Label(_)) && survey.holds_dates(*column)
        };
        let time = time.or_else(|| (0..roles.len().min(2)).find(is_stamp).map(|column| (0, column, None)));
        let date = find(|role| matches!(role, Role::Date));
        // `epoch` also counts passes over a data set.
        let time = time.filter(|(_, column, _)| {
            !names[*column].eq_ignore_ascii_case("epoch") || survey.holds_instants(*column)
        });
        let (time, unit, date) = match time {
            Some((_, column, unit)) => {
                (Some(column), unit, date.filter(|_| survey.holds_times_of_day(column)))
            }
            None => (date, None, None),
        };
        let labels: Vec<_> = (roles.iter().enumerate())
            .filter_map(|(column, role)| match role {
                Role::Label(key) if Some(column) != time => Some((column, Some(key.clone()))),
                Role::Labels => Some((column, None)),
                _ => None,
            })
            .collect();
        let names_gpu = labels.iter().any(|(_, key)| key.as_deref().is_none_or(labels::names_gpu));
        let numeric =
            (0..roles.len()).filter(|column| matches!(roles[*column], Role::Measure(..) | Role::Value));
        let decimal = survey.decimal(numeric, separator);
        let body = flaw(&names, &roles, &survey)
            .map_or_else(|| body(&roles, names_gpu, decimal, context), Body::Useless);
        let spread =
            matches!(&body, Body::Wide(groups) if groups.iter().any(|group| !group.labels.is_empty()));
        let embeds_labels =
            matches!(body, Body::Long { metric: Some(metric), .. } if survey.holds_label_sets(metric));

        let is_needed = |role: &Role| {
            !matches!(role, Role::Ignored) && !matches!(role, Role::Label(key) if !labels::names_gpu(key))
        };
        let has = |origin| {
            roles.iter().any(|role| matches!(role, Role::Measure(meaning, _) if meaning.origin == origin))
        };
        let mut layout = Layout {
            separator,
            width: roles.len(),
            least_width: survey.least_width.min(roles.iter().rposition(is_needed).map_or(0, |last| last + 1)),
            time,
            date,
            count: time.map_or(Count::Nothing, |column| survey.count(column, unit)),
            entity: find(|role| matches!(role, Role::Entity)),
            labels,
            decimal,
            rotation: None,
            job_names_workload: matches!(body, Body::Wide(_)) && !spread && !has(Origin::Dcgm),
            format: match (tool, &body) {
                (Tool::SmiDmon, _) => "nvidia-smi-dmon",
                (Tool::DcgmiDmon, _) => "dcgmi-dmon",
                (_, Body::Long { .. }) => "long-csv",
                _ if has(Origin::Smi) => "nvidia-smi-csv",
                _ if spread || has(Origin::Dcgm) => "wide-csv",
                _ => "csv",
            },
            body,
            understood: roles.iter().filter(|role| !matches!(role, Role::Ignored)).count(),
            note: unused_note(&names, &roles, tool == Tool::Any && !has(Origin::Smi) && !has(Origin::Dcgm)),
        };
        if !names_gpu && !spread && !embeds_labels {
            layout.rotation = Some(survey.rotation(&layout, clock, context.hints.gpus));
        }
        Some(layout)
    }

    /// The columns that tell rows apart even where none names the GPU: the host's and the metric's.
    pub fn place_columns(&self) -> impl Iterator<Item = usize> {
        let hosts = self.labels.iter().filter(|(_, key)| key.as_deref().is_some_and(labels::names_host));
        hosts.map(|(column, _)| *column).chain(self.metric_column())
    }

    pub fn metric_column(&self) -> Option<usize> {
        if let Body::Long { metric, .. } = self.body { metric } else { None }
    }
}

/// Where a timestamp with spaces in it was split, joins its parts again.
pub fn rejoin_time(cells: &mut Cells, width: usize, time: Option<usize>) {
    if let Some(time) = time.filter(|_| cells.len() > width) {
        let extra = cells.len() - width;
        cells[time].end = cells[time + extra].end;
        cells.drain(time + 1..=time + extra);
    }
}

/// Why a table that looks readable would be misread.
fn flaw(names: &[String], roles: &[Role], survey: &Survey) -> Option<&'static str> {
    let mut first_named: HashMap<&str, usize> = HashMap::default();
    let mut measures = (0..roles.len()).filter(|column| matches!(roles[*column], Role::Measure(..)));
    if measures.any(|column| survey.differ(*first_named.entry(&names[column]).or_insert(column), column)) {
        return Some(
            "several columns have the same name, as under a two-row header; give each GPU's its own, like gpu0_util",
        );
    }
    (names[0].contains(": ") && survey.has_host_prefixes()).then_some(
        "each line starts with a host's name, as pdsh prints it; split it with `dshbak -d FOLDER`, and give \
         --host NAME=FILE for each",
    )
}

fn body(roles: &[Role], names_gpu: bool, decimal: Decimal, context: &Context) -> Body {
    let find = |test: fn(&Role) -> bool| roles.iter().position(test);
    let mut columns: BTreeMap<&Labels, Vec<(usize, &Meaning)>> = BTreeMap::new();
    for (column, role) in roles.iter().enumerate() {
        if let Role::Measure(meaning, labels) = role {
            columns.entry(labels).or_default().push((column, meaning));
        }
    }
    // A table names its GPUs in rows or in columns, not both. Beside per-GPU columns, the others are totals.
    let spread = !names_gpu && columns.keys().any(|labels| !labels.is_empty());
    columns.retain(|labels, _| labels.is_empty() != spread);
    let has_whole_gpu = columns.values().flatten().any(|(_, meaning)| {
        matches!(meaning.measure.slot.field, Field::Power | Field::Temperature | Field::MemTotal)
    });
    let (metric, value) =
        (find(|role| matches!(role, Role::Metric)), find(|role| matches!(role, Role::Value)));
    if find(|role| matches!(role, Role::Pid)).is_some() && !has_whole_gpu {
        return Body::Useless(
            "this is a list of processes, which says nothing of the time in which a GPU had none",
        );
    }
    if let Some(value) = value.filter(|_| metric.is_some() || columns.is_empty()) {
        return Body::Long { metric, value };
    }
    if columns.is_empty() {
        return Body::Useless(
            "its columns name GPUs but no metric; give it, as in --columns DCGM_FI_DEV_GPU_UTIL",
        );
    }
    let reasons = roles.iter().enumerate().filter_map(|(column, role)| match role {
        Role::ClockReason(bit) if !spread => Some((column, *bit)),
        _ => None,
    });
    let group = |(labels, mut columns): (&Labels, Vec<(usize, &Meaning)>)| {
        // The last slot of a field that has a value wins, so the surest name goes last.
        columns.sort_by_key(|(column, meaning)| std::cmp::Reverse((meaning.rank, *column)));
        let reasons: Vec<_> = reasons.clone().collect();
        let mut slots: Vec<Slot> = columns.iter().map(|(_, meaning)| meaning.measure.slot.clone()).collect();
        slots.extend(reasons.first().map(|_| Measure::new(Field::ClockReasons, Some(Unit::PLAIN), "").slot));
        let reader = |(column, meaning): (usize, &Meaning)| {
            (column, NumberReader::new(meaning.measure.clone(), decimal))
        };
        Group {
            labels: labels.clone(),
            columns: columns.into_iter().map(reader).collect(),
            reasons,
            shape: context.registry.shapes.id(slots),
        }
    };
    Body::Wide(columns.into_iter().map(group).collect())
}

/// In a table that lacks a main field, one of the unused columns may be it. A tool's table has many columns
/// of no use here, so there only a near miss counts.
fn unused_note(names: &[String], roles: &[Role], is_home_made: bool) -> Option<String> {
    let near = |name: &str| {
        [["mem", "used"], ["util", "gpu"], ["power", "draw"]]
            .iter()
            .any(|words| words.iter().all(|word| name.contains(word)))
    };
    let has = |fields: &[Field]| {
        roles
            .iter()
            .any(|role| matches!(role, Role::Measure(found, _) if fields.contains(&found.measure.slot.field)))
    };
    let complete = has(&[Field::GpuUtil, Field::GrActive])
        && has(&[Field::MemUsed, Field::MemUsedShare])
        && has(&[Field::Power]);
    let is_long = roles.iter().any(|role| matches!(role, Role::Value));
    let unused = names.iter().zip(roles).filter(|(name, role)| {
        matches!(role, Role::Ignored) && !name.is_empty() && (is_home_made || near(&name.to_lowercase()))
    });
    let unused: Vec<String> =
        unused.map(|(name, _)| format!("`{}`", crate::batch::excerpt(name.as_bytes()))).collect();
    (!complete && !is_long && !unused.is_empty()).then(|| {
        format!(
            "columns not used: {}; --columns OLD=NEW says what one holds, as in busy=gpu_util_pct.",
            list(&unused, 5)
        )
    })
}
