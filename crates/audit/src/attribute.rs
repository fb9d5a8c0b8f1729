//! The values that `--by` groups on and that exemptions match.

use gpuscope_model::{Device, Holder, Owner};

/// Keys that need no label.
pub const BUILT_IN: [&str; 9] = ["owner", "job", "namespace", "pod", "host", "node", "model", "gpu", "uuid"];

/// The value of `key`, which is in `label_key` form; empty where there is none.
pub(crate) fn value(key: &str, device: &Device, holder: &Holder, job: &str) -> String {
    match (key, &holder.owner) {
        ("owner", Some(owner)) => owner.to_string(),
        ("job", _) => job.to_owned(),
        ("namespace", Some(Owner::Pod { namespace, .. })) => namespace.clone(),
        ("pod", Some(pod @ Owner::Pod { .. })) => pod.to_string(),
        ("user", Some(Owner::User(name))) => name.clone(),
        ("host" | "node", _) => device.host.clone(),
        ("model", _) => device.model.clone(),
        ("gpu", _) => device.name(),
        ("uuid", _) => device.uuid.clone(),
        _ => holder.labels.get(key).cloned().unwrap_or_default(),
    }
}
